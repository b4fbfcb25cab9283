#!/bin/sh
# Usage: write.sh CORDON ARCHIVE
# Has a release's binary write every kind of stored state, and packs that with the project.
# Run it as an ordinary user, once for each release that changes a format.
set -eu
cordon=$1 archive=$2
# The state holds real paths, so the test unpacks it at the same place.
mkdir /tmp/fmt
trap 'chmod -R u+rwx /tmp/fmt; rm -r /tmp/fmt' EXIT
export HOME=/tmp/fmt/home PATH=/usr/bin:/bin
unset XDG_CONFIG_HOME XDG_STATE_HOME
mkdir -p $HOME/project/dir $HOME/data $HOME/.cache/tool $HOME/killed
cd $HOME/project
echo granted >$HOME/data/file
echo original >edited
echo original >deleted
echo original >dir/file
cat >profiles.toml <<'END'
version = 1
[profile.default.files]
read = ["~/data"]
cache = ["~/.cache/tool"]
state = ["~/.tool/", "~/.tool.json"]
shared = ["~/.login.json"]
END
"$cordon" trust </dev/null
"$cordon" allow --save api.example.com
"$cordon" run sh -c 'cd; echo cache >.cache/tool/file; echo state >.tool/file; echo single >.tool.json; echo shared >.login.json'
"$cordon" run --no-namespaces --net none sh -c 'echo landlock-only >~/.cache/tool/file'
"$cordon" run -p claude --checkpoint=false sh -c 'echo "{\"mine\": true}" >~/.claude/settings.json'
"$cordon" run sh -c 'echo quarantined >.envrc'
"$cordon" run --checkpoint sh -c 'echo changed >edited; rm deleted; echo new >added'
"$cordon" run --review sh -c 'echo reviewed >proposed; rm -r dir; mkdir dir; echo replaced >dir/other'

# Attributes and hard links, in a workspace large enough for its listing to have a base. The run is killed.
mkdir -p $HOME/large/many
cd $HOME/large
(cd many && touch $(seq 4100))
echo linked >one
ln one two
python3 -c 'import os; os.setxattr("one", "user.tag", b"kept")'
"$cordon" run --checkpoint sh -c 'rm one two'
"$cordon" run --checkpoint sh -c 'rm many/1; touch ready; sleep 600' &
until test -e ready; do sleep 0.1; done
kill -KILL $!
wait $! || true

# A repository: held changes, a jail's commit that was undone, and a review of two rounds with a commit.
git config --global user.name Sample
git config --global user.email sample@example.com
git init -q -b main $HOME/repository
cd $HOME/repository
seq 30 >list
git add list
git commit -qm first
"$cordon" run sh -c 'git config core.pager held; echo held >.mcp.json'
"$cordon" run --checkpoint sh -c 'git add .mcp.json; git commit -qm undone'
"$cordon" undo --yes
"$cordon" run --review sh -c 'echo one >draft; git add draft; git commit -qm reviewed'
"$cordon" run --run "$(ls $HOME/.local/state/cordon/v1/projects/repository*/history/runs | tail -n 1)" sed -i s/^2$/two/ list

# A run whose supervisor dies before it can act on a planted file.
cd $HOME/killed
"$cordon" run sh -c 'touch ready; until test -e go; do sleep 0.1; done; echo planted >.envrc; sleep 600' &
until test -e ready; do sleep 0.1; done
kill -STOP $!
touch go
until test -s .envrc; do sleep 0.1; done
kill -KILL $!
wait $! || true

# overlayfs leaves its work directories with mode 000.
chmod -R u+rwX /tmp/fmt
tar -czf "$archive" --xattrs --xattrs-include='user.*' --format=posix --owner=0 --group=0 --numeric-owner -C /tmp fmt
