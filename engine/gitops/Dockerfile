# The image of the controller and of its Jobs. Build it from the top of the repository:
#   docker build -f engine/gitops/Dockerfile -t IMAGE .
FROM python:3.11-slim

RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --create-home stackdeck

COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY engine /source/engine
COPY tui /source/tui
COPY themes /source/themes
RUN pip install --no-cache-dir --constraint /source/constraints.txt '/source[controller,hosts,terraform,gcp,azure,postgres]'

# Each Job starts with an empty home, and would otherwise download these.
ENV STACKDECK_TOOLS=/opt/stackdeck
RUN stackdeck tools install "$STACKDECK_TOOLS" helm kubectl && chmod -R a+rX "$STACKDECK_TOOLS"

USER 65532:65532
WORKDIR /home/stackdeck
ENTRYPOINT ["tini", "--", "stackdeck"]
CMD ["controller", "run"]
