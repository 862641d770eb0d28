# Built by `make image`, from the root of the repository.
FROM scratch
COPY dist/orders-worker /
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/orders-worker"]
