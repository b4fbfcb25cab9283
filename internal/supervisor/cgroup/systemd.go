package cgroup

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

// A default is not worth as long a wait as a limit that the user has written.
const longPatience, shortPatience = 10 * time.Second, 3 * time.Second

type noSystemdError struct{}

func (noSystemdError) Error() string { return "systemd is not running" }

func systemdRuns() bool {
	_, err := os.Stat("/run/systemd/system")
	return err == nil
}

// askSystemd has the process put in a scope.
func askSystemd(pid int, l Limits) (*Group, error) {
	if !systemdRuns() {
		return nil, noSystemdError{}
	}
	patience := longPatience
	if l.Unasked {
		patience = shortPatience
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := systemd.NewConnection(func() (*dbus.Conn, error) { return dialBus(ctx) })
	if err != nil {
		return nil, fmt.Errorf("systemd: %w", err)
	}
	defer conn.Close()

	unit, err := startScope(ctx, conn.StartTransientUnitContext, properties(pid, l))
	if err != nil {
		return nil, fmt.Errorf("systemd: %w", err)
	}
	// systemd accepts a limit whose controller it does not have.
	g := &Group{dir: groupOf(pid)}
	if filepath.Base(g.dir) != unit {
		return nil, errors.New("systemd: the jail was not moved into its scope")
	}
	if err := g.verify(pid, l); err != nil {
		return nil, fmt.Errorf("systemd: %w", err)
	}
	return g, nil
}

// dialBus finds the user's bus itself. The library would run dbus-launch from PATH, which
// may lead into the workspace.
func dialBus(ctx context.Context) (*dbus.Conn, error) {
	uid := strconv.Itoa(os.Geteuid())
	options := []dbus.ConnOption{dbus.WithContext(ctx), dbus.WithAuth(dbus.AuthExternal(uid))}
	if os.Geteuid() == 0 {
		return dbus.ConnectSystemBus(options...)
	}
	socket := cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), "/run/user/"+uid) + "/bus"
	return dbus.Connect(cmp.Or(os.Getenv("DBUS_SESSION_BUS_ADDRESS"), "unix:path="+dbus.EscapeBusAddressValue(socket)), options...)
}

func property[T string | uint64](name string, value T) systemd.Property {
	return systemd.Property{Name: name, Value: dbus.MakeVariant(value)}
}

func properties(pid int, l Limits) []systemd.Property {
	list := []systemd.Property{systemd.PropPids(uint32(pid)), property("CollectMode", "inactive-or-failed")}
	if l.MemoryBytes > 0 {
		list = append(list, property("MemoryMax", uint64(l.MemoryBytes)), property("MemorySwapMax", uint64(0)))
	}
	if l.Tasks > 0 {
		list = append(list, property("TasksMax", uint64(l.Tasks)))
	}
	if l.MilliCPUs > 0 {
		list = append(list, property("CPUQuotaPerSecUSec", uint64(l.MilliCPUs*1000)))
	}
	return list
}

type startUnit func(ctx context.Context, name, mode string, properties []systemd.Property, done chan<- string) (job int, err error)

// startScope returns when systemd's job is done.
func startScope(ctx context.Context, start startUnit, list []systemd.Property) (unit string, err error) {
	done := make(chan string, 1)
	try := func(list []systemd.Property) {
		unit = "cordon-" + rand.Text() + ".scope"
		_, err = start(ctx, unit, "fail", list, done)
	}
	// By default systemd ends the whole scope when the kernel kills one process for memory.
	try(append(list, property("OOMPolicy", "continue")))
	// An older systemd does not do that, and refuses the property.
	if refusal, ok := errors.AsType[dbus.Error](err); ok && refusal.Name == "org.freedesktop.DBus.Error.PropertyReadOnly" {
		try(list)
	}
	if err != nil {
		return "", err
	}
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case result := <-done:
		if result != "done" {
			return "", fmt.Errorf("the job that starts the scope ended with %q", result)
		}
		return unit, nil
	}
}
