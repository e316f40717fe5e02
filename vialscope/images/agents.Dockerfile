# Adds vendor agents to a sandbox image. AGENTS is a list such as "codex@1.2.3 opencode@4.5.6".
ARG PARENT

# npm only downloads: the programs are native, so Node stays behind in this stage.
FROM ${PARENT} AS download
USER root
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends npm ripgrep
COPY download-agents.sh /
ARG AGENTS
RUN sh /download-agents.sh /staged ${AGENTS}

FROM ${PARENT}
COPY --from=download /staged/ /
