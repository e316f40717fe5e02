# The sandbox of the tool-assisted protocol. BASE is any Debian 12 image.
ARG BASE=debian:bookworm-slim
FROM ${BASE}

# myhostname resolves localhost, since a sandbox is started with no /etc/hosts.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        ca-certificates file libnss-myhostname procps python-is-python3 python3 python3-pip tesseract-ocr \
    && rm -rf /var/lib/apt/lists/*

# Not in a venv: agents start login shells, which reset PATH.
COPY requirements.txt /usr/share/vialscope/
RUN python3 -m pip install --no-cache-dir --break-system-packages --only-binary :all: \
    -r /usr/share/vialscope/requirements.txt

# A sandbox's root is read-only, so what Python would cache at first use is made now.
# The runner copies /usr/share/vialscope/home into each sandbox's home folder.
RUN python3 -m compileall -q "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
    && mkdir /usr/share/vialscope/home \
    && HOME=/usr/share/vialscope/home python3 -c "import matplotlib.pyplot" \
    && chmod -R a+rX /usr/share/vialscope/home \
    && useradd --non-unique --uid 1000 --home-dir /home/agent --no-create-home --shell /bin/bash agent

USER 1000
