# Installs the working tree from a git repository, as a stranger would, and runs the quickstart that came with it.
# Arguments: the working tree and an empty folder. It runs in namespaces of its own, with no network.
set -euo pipefail
tree=$1 scratch=$2 module=github.com/bunraku-project/bunraku
ip link set lo up
mount -t tmpfs tmpfs "$scratch"
cd "$scratch"

export GIT_CONFIG_GLOBAL=$scratch/gitconfig GIT_CONFIG_NOSYSTEM=1
git config --global user.name test
git config --global user.email test@example.com
git config --global url."file://$scratch/repository".insteadOf "https://$module"
git init -q --bare repository
git --git-dir repository --work-tree "$tree" add -A
git --git-dir repository --work-tree "$tree" commit -q -m test
# Go's build cache takes one version for one content, so the version follows from the tree.
version=v0.0.$((16#$(git --git-dir repository rev-parse 'HEAD^{tree}' | head -c 12)))
git --git-dir repository tag $version

# The module cache keeps its path, so that what is compiled is reused, and what is added to it is thrown away.
cache=$(go env GOMODCACHE)
mkdir changes work
mount -t overlay -o "lowerdir=$cache,upperdir=$scratch/changes,workdir=$scratch/work" overlay "$cache"
GOBIN=$scratch/bin GOPROXY=file://$cache/cache/download GONOPROXY=$module GOSUMDB=off go install "$module/cmd/bunraku@latest"

git clone -q "https://$module" clone
mv clone/examples/quickstart .
rm -rf clone
bin/bunraku dev quickstart --apply --once --state-dir state
test -s state/nodes/node1/root/etc/motd
bin/bunraku version | sed "s/$version/TAG/"
