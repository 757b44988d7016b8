# An image of pybpf alone. From the project's root:
#     make static && docker build -t pybpf -f scripts/Dockerfile build
# Pushing needs curl, so for that give --build-arg BASE= an image that has it.
ARG BASE=scratch
FROM ${BASE}
COPY pybpf-static /pybpf
COPY pybpf-static.NOTICES /NOTICES
USER 0
# Makes the folder in which timelines are spooled.
WORKDIR /tmp
ENTRYPOINT ["/pybpf"]
