package guard

import (
	"testing"

	"cordon/test/fixture"
)

func (p *project) hides(want string) {
	p.t.Helper()
	plan := p.plan()
	var paths []string
	for _, c := range plan.Protections {
		if c.Hidden {
			paths = append(paths, c.Path)
		}
	}
	p.same("hidden", paths, want)
	fixture.Must(p.t, plan.record.save(p.root))
}

func TestPackagesEnvsAreFoundAsTheyAppear(t *testing.T) {
	// The sleep lets the listings be cached. Without that the test passes too, and shows less.
	p := newProject(t, `git init -q; mkdir -p apps/web x/y/z x/node_modules/dep node_modules
		touch x/y/z/Cargo.toml x/node_modules/dep/package.json; git add -A; touch x/node_modules/dep/.env node_modules/.env; sleep 0.03`)
	p.hides("")
	fixture.Sh(t, p.root, "git rm -qr --cached x; mkdir apps/new; touch apps/web/.env apps/new/.env x/y/z/.env x/y/.env; sleep 0.03")
	p.hides("apps/new/.env apps/web/.env x/y/z/.env")
	fixture.Sh(t, p.root, "rm -r apps/new x; ln -s ../outside x; mkdir -p ../outside/y/z; touch ../outside/y/z/other")
	p.hides("apps/web/.env")
	p.same("known", sortedKeys(p.plan().record.listings), p.root+" apps apps/web")
}

func TestAJailsOwnEnvIsHiddenOnceItChanges(t *testing.T) {
	p := newProject(t, "mkdir -p a/b; printf 1 > .env; printf 2 > a/b/.env; printf 3 > .env.local")
	// Two runs at once, of which the second knows nothing of what the first saves.
	first, second := p.plan().record, p.plan().record
	first.own(p.root+"/.env", []byte("1"))
	second.own(p.root+"/a/b/.env", []byte("2"))
	fixture.Must(t, first.save(p.root))
	fixture.Must(t, second.save(p.root))
	p.hides(".env.local")
	fixture.Sh(t, p.root, "echo key >> a/b/.env")
	p.hides(".env.local a/b/.env")
}

func TestAClonesTrackedEnvIsNotHidden(t *testing.T) {
	p := newProject(t, "git init -q")
	p.hides("")
	fixture.Sh(t, p.root, "git init -q clone; cd clone; touch .env .env.test; git add .env.test")
	p.hides("clone/.env")
}
