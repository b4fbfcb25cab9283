package doctor

import "testing"

func TestOnlyANeededCheckMakesAHostUnhealthy(t *testing.T) {
	r := Report{Checks: []Check{{Needed: true, OK: true}, {Needed: false, OK: false}}}
	if !r.Healthy() {
		t.Error("an optional check counted")
	}
	r.Checks = append(r.Checks, Check{Needed: true})
	if r.Healthy() {
		t.Error("a needed check did not count")
	}
}
