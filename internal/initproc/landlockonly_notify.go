package initproc

import (
	"os"

	"golang.org/x/sys/unix"

	"cordon/internal/initproc/broker"
	"cordon/internal/initproc/netns"
	"cordon/internal/initproc/notify"
	"cordon/internal/linux"
	"cordon/internal/spec"
	"cordon/internal/wire"
)

// landlockOnlyNotifications returns the calls that init is to see in a jail without namespaces.
func (p *process) landlockOnlyNotifications() (notify.Table, error) {
	table := notify.Table{}
	addOwnFiles(table, p.jail.Scratch)
	if err := p.startBroker(table); err != nil {
		return nil, err
	}
	return table, nil
}

func (p *process) startBroker(table notify.Table) (err error) {
	if !p.jail.Broker.IsOn {
		return nil
	}
	if p.broker, err = broker.New(&p.jail, p.report); err != nil {
		return err
	}
	p.broker.AddTo(table)
	for _, r := range p.jail.Sockets {
		if err := p.serveSocket(r); err != nil {
			return err
		}
	}
	return nil
}

func (p *process) serveSocket(r spec.SocketRequest) error {
	if p.broker != nil {
		return netns.ServeBy(p.broker.MakeSocket, spec.SocketsFD, r)
	}
	return netns.Serve(spec.SocketsFD, r)
}

// sendListener runs in the launcher. Without a listener, the jail gets a stricter filter, or does not start.
func sendListener(j *spec.Jail, init *os.File) error {
	if len(j.NotifyFilter) == 0 {
		return nil
	}
	listener, err := notify.Install(j.NotifyFilter)
	if err != nil && j.Broker.IsOn && len(j.Broker.Otherwise) == 0 {
		return spec.StepNotify.Failed(err)
	}
	if err != nil && j.Broker.IsOn {
		if err := j.Broker.Otherwise.Load(); err != nil {
			return spec.StepSeccomp.Failed(err)
		}
	}
	if err != nil {
		const lacks = "an outer sandbox keeps cordon from following system calls, so the jail lacks its own servers and new terminals"
		return wire.Write(init, &spec.Event{Kind: spec.Warned, Message: lacks})
	}
	defer unix.Close(listener)
	return linux.WriteRights(init, wire.Encode(&spec.Event{Kind: spec.Built}), []int{listener})
}

// followLauncher returns when the launcher has become the command, which closes its socket.
func (p *process) followLauncher(socket *os.File) error {
	events := linux.RightsReader{Socket: socket}
	for {
		var e spec.Event
		if wire.Read(&events, &e) != nil {
			return nil //nolint:nilerr // The socket has closed.
		}
		for _, listener := range events.Take() {
			go p.notified.Serve(listener, &p.handling)
		}
		switch e.Kind {
		case spec.Failed:
			return e.Err()
		case spec.Warned:
			p.warn(e.Message)
		default:
		}
	}
}
