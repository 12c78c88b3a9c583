FROM python:3.11-slim

RUN useradd --create-home --uid 10001 passonce && install -d -o passonce /data

COPY pyproject.toml README.md LICENSE /src/
COPY kernels /src/kernels
COPY service /src/service
COPY clients /src/clients
RUN pip install --no-cache-dir '/src[kafka]'

USER 10001
ENV PASSONCE_HOST=0.0.0.0 PASSONCE_DATA=/data PASSONCE_CACHE=/home/passonce/kernels
# The machine code is for the CPU that builds the image. On another kind, each learner is compiled at its first use.
RUN passonce compile

VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=120s --start-interval=1s \
    CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/ready', timeout=5)"]
ENTRYPOINT ["passonce"]
CMD ["serve"]
