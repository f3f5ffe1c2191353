# docker build -t rehearse .
# docker run --rm -v "$PWD:/work" --user "$(id -u)" rehearse chart ./mychart
FROM --platform=$BUILDPLATFORM golang:1.27.3 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN --mount=type=cache,target=/root/.cache/go-build CGO_ENABLED=0 GOARCH=$TARGETARCH go build -ldflags='-s -w' -o /rehearse ./cmd/rehearse

# git is for sources in git and for --changed-since, and the shell for --exec.
FROM debian:13-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates git openssh-client && rm -rf /var/lib/apt/lists/* \
    && git config --system --add safe.directory /work
COPY --from=build /rehearse /usr/local/bin/rehearse
USER 65532:65532
ENV HOME=/tmp
WORKDIR /work
ENTRYPOINT ["rehearse"]
