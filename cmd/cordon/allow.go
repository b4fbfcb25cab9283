package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/control"
	"cordon/internal/fault"
	"cordon/internal/proxy/endpoint"
	"cordon/internal/text"
)

func allow(c *cobra.Command) action {
	set := describe(c, "[HOST[:PORT]...]",
		"Let every jail that is running in this workspace reach a host, a port or a path. Run it outside the jail.",
		"cordon allow api.example.com", "cordon allow --save api.example.com", "cordon allow --host-port 5432",
		"cordon allow --read ~/datasets")
	c.PreRunE = outsideJail
	save := set.Bool("save", false, "allow it in your later runs of this project too")
	forget := set.Bool("forget", false, "take back a --save; running jails keep what they have")
	var hostPorts, publish []string
	addPortFlags(set, &hostPorts, &publish)
	pathFlags := addPathFlags(set)
	choice := addJailChoice(set)
	return func(args []string) error {
		rules, ports, err := parseGrants(args, hostPorts, publish)
		if err != nil {
			return err
		}
		paths, err := pathFlags.parse(!*forget)
		switch {
		case err != nil:
			return err
		case len(rules)+len(ports)+len(paths) == 0:
			return fault.New("try: cordon allow api.example.com, or cordon allow --read PATH", "no host given, and no path")
		case *save && *forget:
			return fault.New("give one of the two", "--save and --forget contradict each other")
		case len(ports) > 0 && (*save || *forget):
			return fault.New("to publish it in every run, add it to network.publish in a profile", "a published port cannot be saved")
		}
		if !*forget {
			if err := checkGrants(rules, ports); err != nil {
				return err
			}
		}
		to, err := chooseGrantees(choice, *save, *forget)
		if err != nil {
			return err
		}
		for _, rule := range rules {
			switch {
			case *forget:
				err = to.forgetHost(rule)
			case *save:
				err = to.saveHost(rule)
			default:
				err = to.widen(control.AllowRequest(rule), rule.String(), true)
			}
			if err != nil {
				return err
			}
		}
		for _, port := range ports {
			if err := to.publish(port); err != nil {
				return err
			}
		}
		if *forget {
			return to.forgetPaths(paths)
		}
		return to.allowPaths(paths, *save)
	}
}

// parseGrants reads them all before any takes effect.
func parseGrants(hosts, hostPorts, publish []string) (rules []endpoint.Rule, ports []endpoint.Mapping, err error) {
	for _, host := range hosts {
		if strings.HasPrefix(host, "/") || strings.HasPrefix(host, "./") || strings.HasPrefix(host, "../") {
			return nil, nil, fault.New("for a path: cordon allow --read "+text.ShellWord(host)+", or --write", "%s is not a host", host)
		}
		rule, err := endpoint.ParseRule(host)
		if err != nil {
			return nil, nil, err
		}
		rules = append(rules, rule)
	}
	for _, number := range hostPorts {
		port, err := endpoint.ParsePort(number)
		if err != nil {
			return nil, nil, err
		}
		rules = append(rules, endpoint.HostPort(port))
	}
	for _, pair := range publish {
		m, err := endpoint.ParseMapping(pair)
		if err != nil {
			return nil, nil, err
		}
		ports = append(ports, m)
	}
	return rules, ports, nil
}

func (to grantees) widen(request control.Request, what string, needsJail bool) error {
	switch jails, err := control.Send(to.jails, request); {
	case err != nil:
		return fault.New("cordon show lists the rules; change the profile or the flags, and start the jail again",
			"allow %s: %w", what, err)
	case jails == 1:
		return outputLines("Allowed " + what + " in the running jail.")
	case jails > 1:
		return outputLines(fmt.Sprintf("Allowed %s in %d running jails.", what, jails))
	case needsJail && to.byID:
		return fault.New("start it again with another network mode; none and host cannot be changed",
			"the jail %s has no allow list", to.jails[0].ID)
	case needsJail:
		return fault.New("run this in the jail's workspace, or add --save for later runs; modes none and host cannot be changed",
			"no jail with an allow list is running in %s", to.workspace.Root)
	}
	return nil
}

func (to grantees) saveHost(rule endpoint.Rule) error {
	if err := to.widen(control.AllowRequest(rule), rule.String(), false); err != nil {
		return err
	}
	if err := to.store.SetHost(to.workspace.Project(), rule.String(), true); err != nil {
		return explainStore("save", rule.String(), err)
	}
	return outputLines(fmt.Sprintf("Saved %s for your runs in %s. To take it back, use --forget.", rule, to.workspace.Project()))
}

func (to grantees) forgetHost(rule endpoint.Rule) error {
	saved, err := to.store.Hosts(to.workspace.Project())
	if err == nil {
		if !slices.Contains(saved, rule.String()) {
			return fault.New("cordon show lists each host with where it comes from", "%s is not saved for %s", rule, to.workspace.Project())
		}
		err = to.store.SetHost(to.workspace.Project(), rule.String(), false)
	}
	if err != nil {
		return explainStore("forget", rule.String(), err)
	}
	return outputLines("Forgot " + rule.String() + ".")
}

func explainStore(doing, what string, err error) error {
	if hint, _ := fault.Details(err); hint != "" {
		return err
	}
	return fault.New("set XDG_STATE_HOME to a directory of yours", "%s %s: %w", doing, what, err)
}
