package spec

import (
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"testing"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// fill gives every field a value of its own, so that one that Fields forgets is noticed.
func fill(t *testing.T, v reflect.Value, n *int) {
	*n++
	switch {
	case v.Type() == reflect.TypeFor[netip.AddrPort]():
		v.Set(reflect.ValueOf(netip.AddrPortFrom(netip.IPv6Loopback(), uint16(*n))))
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fill(t, field, n)
		}
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(t, v.Index(0), n)
		fill(t, v.Index(1), n)
	case v.Kind() == reflect.String:
		v.SetString(fmt.Sprint("not UTF-8: \xff\x00", *n))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(int64(-*n))
	case v.CanUint():
		v.SetUint(uint64(*n))
	default:
		t.Fatalf("cannot fill a %s", v.Type())
	}
}

func messages() []wire.Message { return []wire.Message{new(Jail), new(Request), new(Event)} }

func TestEveryFieldCrosses(t *testing.T) {
	for i, sent := range messages() {
		fill(t, reflect.ValueOf(sent).Elem(), new(int))
		received := messages()[i]
		if err := wire.Unmarshal(wire.Marshal(sent), received); err != nil || !reflect.DeepEqual(received, sent) {
			t.Errorf("sent %+v\ngot  %+v, %v", sent, received, err)
		}
	}
}

func FuzzMessages(f *testing.F) {
	for _, m := range messages() {
		f.Add(wire.Marshal(m))
	}
	f.Add(wire.Marshal(&Jail{Mounts: []Mount{{Path: "/a", Lower: []HostPath{"/b"}}}, Sockets: []SocketRequest{{Kind: Listener}}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		for i, first := range messages() {
			if wire.Unmarshal(data, first) != nil {
				continue
			}
			second := messages()[i]
			if err := wire.Unmarshal(wire.Marshal(first), second); err != nil || !reflect.DeepEqual(first, second) {
				t.Errorf("%+v came back as %+v, %v", first, second, err)
			}
		}
	})
}

func TestFailureNamesTheNarrowestStep(t *testing.T) {
	inner := StepLandlock.Failed(fmt.Errorf("/a: %w", unix.EPERM))
	got := Failure(StepMount.Failed(fmt.Errorf("outer: %w", inner)))
	if want := (Event{Kind: Failed, Step: StepLandlock, Errno: unix.EPERM, Message: "/a: operation not permitted"}); got != want {
		t.Errorf("got %+v", got)
	}
	if got := Failure(errors.New("plain")); got.Step != StepPrepare || got.Message != "plain" || StepRoot.Failed(nil) != nil {
		t.Errorf("got %+v", got)
	}
}
