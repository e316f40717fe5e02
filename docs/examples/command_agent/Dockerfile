# BASE is the tag that `vialscope image build` prints. That image has the packages that the prompt promises.
ARG BASE
FROM ${BASE}
COPY agent.py /opt/agent.py
