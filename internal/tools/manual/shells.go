package main

import (
	"fmt"
	"strings"

	"cordon/internal/text"
)

// choices are a flag's values, if it has a fixed few. No completion runs cordon, which
// would read the project's files at each keystroke.
func (f flag) choices() string {
	return map[string]string{"net": "allowlist public none host", "format": "text json markdown html"}[f.long]
}

func bash(commands []command) string {
	var names []string
	var cases strings.Builder
	for _, c := range commands {
		var all, valued []string
		for _, f := range c.flags {
			if all = append(all, "--"+f.long); f.value != "" {
				valued = append(valued, "--"+f.long, "-"+f.short)
			}
		}
		names = append(names, c.name)
		fmt.Fprintf(&cases, "    %s) flags='%s' valued=' %s ' runs=%t ;;\n", c.name, strings.Join(all, " "), strings.Join(valued, " "), c.runsCommand())
	}
	return `_cordon() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD-1]} flags valued runs=false i
  COMPREPLY=()
  if ((COMP_CWORD == 1)); then
    mapfile -t COMPREPLY < <(compgen -W '` + strings.Join(names, " ") + `' -- "$word")
    return
  fi
  case ${COMP_WORDS[1]} in
` + cases.String() + `  esac
  for ((i = 2; i < COMP_CWORD; i++)); do
    if [[ $valued == *" ${COMP_WORDS[i]} "* ]]; then
      ((i++))
    elif $runs && [[ ${COMP_WORDS[i]} != -* ]]; then
      # From here on, it is the jailed command's line.
      if declare -F _command_offset >/dev/null; then _command_offset $i; fi
      return
    fi
  done
  if [[ $before == --net ]]; then
    mapfile -t COMPREPLY < <(compgen -W '` + flag{long: "net"}.choices() + `' -- "$word")
  elif [[ $before == --format ]]; then
    mapfile -t COMPREPLY < <(compgen -W '` + flag{long: "format"}.choices() + `' -- "$word")
  elif [[ $word == -* ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$flags" -- "$word")
  elif $runs && ((i == COMP_CWORD)); then
    mapfile -t COMPREPLY < <(compgen -c -- "$word")
  fi
}
complete -o default -F _cordon cordon
`
}

func zsh(commands []command) string {
	escape := strings.NewReplacer("[", `\[`, "]", `\]`, ":", `\:`).Replace
	var names, cases strings.Builder
	for _, c := range commands {
		fmt.Fprintf(&names, "    %s\n", text.ShellWord(c.name+":"+c.summary))
		fmt.Fprintf(&cases, "  %s) _arguments -S", c.name)
		rest := "'*:file:_files'"
		if c.runsCommand() {
			cases.WriteString(" -A '-*'")
			rest = "'*::command:_normal'"
		}
		for _, f := range c.flags {
			spec := "[" + escape(f.help) + "]"
			if f.choices() != "" {
				spec += ":value:(" + f.choices() + ")"
			} else if f.value != "" {
				spec += ":" + escape(f.value) + ":_files"
			}
			fmt.Fprintf(&cases, " \\\n    %s", text.ShellWord("*--"+f.long+spec))
			if f.short != "" {
				fmt.Fprintf(&cases, " %s", text.ShellWord("*-"+f.short+spec))
			}
		}
		fmt.Fprintf(&cases, " %s ;;\n", rest)
	}
	return "#compdef cordon\nif ((CURRENT == 2)); then\n  local -a names=(\n" + names.String() +
		"  )\n  _describe command names\n  return\nfi\nshift words\n((CURRENT--))\ncase $words[1] in\n" + cases.String() + "esac\n"
}

func fish(commands []command) string {
	quote := func(s string) string { return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(s) + "'" }
	var b strings.Builder
	for _, c := range commands {
		fmt.Fprintf(&b, "complete -c cordon -f -n __fish_use_subcommand -a %s -d %s\n", c.name, quote(c.summary))
		when := "complete -c cordon -n '__fish_seen_subcommand_from " + c.name + "'"
		if c.runsCommand() {
			b.WriteString(when + " -a '(__fish_complete_command)'\n")
		}
		for _, f := range c.flags {
			b.WriteString(when + " -l " + f.long)
			if f.short != "" {
				b.WriteString(" -s " + f.short)
			}
			if f.choices() != "" {
				b.WriteString(" -x -a " + quote(f.choices()))
			} else if f.value != "" {
				b.WriteString(" -r")
			}
			b.WriteString(" -d " + quote(f.help) + "\n")
		}
	}
	return b.String()
}
