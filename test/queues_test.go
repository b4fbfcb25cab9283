package test

import (
	"path/filepath"
	"testing"
)

func TestTheJailHasMessageQueuesOfItsOwn(t *testing.T) {
	w := newWorld(t)
	hosts := filepath.Base(w.root)
	jails := hosts + "-jail"
	w.bareProbe("queue", "create", hosts).prints("ok")
	defer w.bareProbe("queue", "remove", hosts)
	w.bareProbe("queue", "open", hosts).prints("ok")
	w.probe("queue", "open", hosts).prints("ENOENT")
	w.withoutNamespaces().probe("queue", "open", hosts).prints("EPERM")

	w.sh("for step in create open remove create; do probe queue $step " + jails + "; done").prints("ok\nok\nok\nok")
	w.bareProbe("queue", "open", jails).prints("ENOENT")
}
