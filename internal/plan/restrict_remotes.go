package plan

import (
	"bytes"
	"slices"
	"strconv"

	"cordon/internal/git"
	"cordon/internal/linux"
	"cordon/internal/spec"
	"cordon/internal/workspace/guard"
	"cordon/internal/workspace/held"
)

const withoutCredentials because = "a copy without its credentials"

// concealGitLogins keeps a token in the repository's configuration out of a jail that has the supervisor use it. A private
// version of the file lacks it too. The read-only copy that is planned here lies under that, or stands in for it.
func (r *restrictions) concealGitLogins() {
	if !r.gitAccess.Fetch {
		return
	}
	for i, p := range r.private {
		r.private[i].Conceals = p.Kind == held.Config
	}
	for i, path := range r.remotesReader().Files() {
		text, err := linux.ReadFile(path)
		concealed := git.Conceal(text)
		if err != nil || bytes.Equal(concealed, text) || !r.view.shows(path) {
			continue
		}
		// Only a Config is merged setting by setting.
		r.private = slices.DeleteFunc(r.private, func(p guard.Private) bool { return p.Kind != held.Config && held.Covers(p.Path, path) })
		own := textFile(spec.OwnDir+"/gitconfig-concealed-"+strconv.Itoa(i), string(concealed))
		r.view.view[own.Path] = own
		r.view.view[path] = Node{
			Path: path, Kind: Replaced, From: spec.JailPath(own.Path), why: withoutCredentials, unruled: true,
		}
	}
}

// MayEditRemotes reports whether the jail can write the host's own version of a file that says where a remote leads.
func (p *Plan) MayEditRemotes() bool {
	common := p.host.Workspace.Git.Common
	switch {
	case common == "":
		return false
	case p.landlock != nil, p.view.writes(common + "/config"):
		return true
	}
	return len(p.policy.Files.Expose) > 0 && slices.ContainsFunc(p.remotesReader().Files(), p.view.writes)
}
