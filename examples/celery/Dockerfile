FROM python:3.13-slim
RUN pip install --no-cache-dir "celery>=5.5,<6"
WORKDIR /app
COPY tasks.py .
USER 65532:65532
