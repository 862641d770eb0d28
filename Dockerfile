# Built by `make image`, which first puts statically linked programs in dist/.
FROM scratch
COPY dist/leveret /
ENV PATH=/usr/local/bin
USER 65532:65532
CMD ["/usr/local/bin/leveret-broker"]
