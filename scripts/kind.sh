# shellcheck shell=bash
# Sourced by the demo and the kind test: installs Leveret, built from this tree, in a kind cluster.

# shellcheck source=scripts/tools.sh
source "$(dirname "${BASH_SOURCE[0]}")/tools.sh"

# The cluster is $KIND_CLUSTER_NAME, else kubectl's current one if that is kind's, else "leveret".
# A new one is made from $KIND_CONFIG, if that is set.
# Sets CLUSTER, and points KUBECONFIG at it alone, so that no other cluster can be touched.
use_kind_cluster() {
    local context
    context=$(kubectl config current-context 2>/dev/null) || true
    [[ $context == kind-* ]] || context=kind-leveret
    CLUSTER=${KIND_CLUSTER_NAME:-${context#kind-}}
    if ! grep -qxF -- "$CLUSTER" <<<"$(kind get clusters)"; then
        say "Creating the kind cluster $CLUSTER"
        kind create cluster --name "$CLUSTER" --wait 3m ${KIND_CONFIG:+--config "$KIND_CONFIG"}
    fi
    export KUBECONFIG=$SCRATCH/kubeconfig
    (umask 077 && kind get kubeconfig --name "$CLUSTER" >"$KUBECONFIG")
}

# Loads $MORE_IMAGES too. Sets LEVERET_CHART to the packaged chart.
install_leveret() {
    need_docker
    need kind kubectl helm
    SCRATCH=$(mktemp -d)
    trap 'rm -rf "$SCRATCH"' EXIT
    IMAGE=leveret:dev scripts/image
    use_kind_cluster

    say "Installing the chart in the kind cluster $CLUSTER"
    local images
    read -ra images <<<"leveret:dev orders-worker:dev ${MORE_IMAGES:-}"
    kind load docker-image --name "$CLUSTER" "${images[@]}"
    helm package charts/leveret --destination "$SCRATCH" >/dev/null
    LEVERET_CHART=$(echo "$SCRATCH"/leveret-*.tgz)
    export LEVERET_CHART
    # The tag never changes, so the annotation is what restarts the operator after a new build.
    helm upgrade --install leveret "$LEVERET_CHART" --namespace leveret-system --create-namespace \
        --set image.tag=dev --set "podAnnotations.image-id=$(docker image inspect --format '{{.Id}}' leveret:dev)" \
        --wait --timeout 3m >/dev/null
}
