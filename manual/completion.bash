# Bash completion for @PROGRAM@. An option stands as --switch, --flag= for any value, --flag=/ for a path, or
# --flag=a,b for a choice. Where nothing is offered, bash completes the names of files.
_@PROGRAM@() {
    local -A commands=(@COMMANDS@)
    local word=${COMP_WORDS[COMP_CWORD]} flag=${COMP_WORDS[COMP_CWORD - 1]} command=${COMP_WORDS[1]} option i
    local options="@OPTIONS@"
    COMPREPLY=()
    for ((i = 1; i < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} == -- ]] || continue
        [[ $i -eq $((COMP_CWORD - 1)) && @PROGRAM@ == jsirun ]] && mapfile -t COMPREPLY < <(compgen -c -- "$word")
        return 0
    done
    if ((${#commands[@]} && COMP_CWORD == 1)) && [[ $word != -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W "${!commands[*]}" -- "$word")
        return 0
    fi
    [[ -n $command ]] && options="${commands[$command]-} $options"
    # Bash splits --flag=value into three words.
    [[ $flag == = ]] && flag=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $word == = ]] && word=
    for option in $options; do
        [[ $option == "$flag"=* ]] || continue
        [[ $option == */ ]] && return 0
        option=${option#*=}
        compopt +o default 2>/dev/null
        mapfile -t COMPREPLY < <(compgen -W "${option//,/ }" -- "$word")
        return 0
    done
    for option in $options; do
        option=${option%%=*}
        [[ $word == -* && $option == "$word"* && " ${COMPREPLY[*]} " != *" $option "* ]] && COMPREPLY+=("$option")
    done
    return 0
}
complete -o default -F _@PROGRAM@ @PROGRAM@
