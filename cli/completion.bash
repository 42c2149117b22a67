# shellcheck shell=bash
# Completes lockstep's commands, options and metrics, by asking the program. Anything else is a file's name.
# zsh can source this after `autoload -U bashcompinit && bashcompinit`.
_lockstep() {
  local program=${COMP_WORDS[0]/#\~/$HOME} current=${COMP_WORDS[COMP_CWORD]} choices='' choice
  local typed=("${COMP_WORDS[@]:1:$((COMP_CWORD - 1))}")
  case " ${typed[*]} " in
    *" -- "*) ;;
    *" --metric ") choices=$("$program" metrics 2>/dev/null | grep -o '^[a-z0-9_]*') ;;
    *" --anonymize ") choices=$'internal\npublic' ;;
    " paths ") choices=$("$program" paths 2>/dev/null | grep -o '^[a-z]*') ;;
    *) choices=$("$program" --complete "${typed[@]}" 2>/dev/null) ;;
  esac
  COMPREPLY=()
  while read -r choice; do
    # Options are offered only after a dash, or they would hide the files.
    [[ -n $choice && $choice == "$current"* && ($choice != -* || $current == -*) ]] && COMPREPLY+=("$choice")
  done <<<"$choices"
  return 0
}
complete -o default -F _lockstep lockstep
