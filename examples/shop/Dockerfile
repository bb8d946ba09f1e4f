FROM python:3.13-slim
RUN pip install --no-cache-dir "django>=5.2,<5.3" gunicorn "celery[redis]" psycopg2-binary
WORKDIR /app
COPY app .
USER 65534
