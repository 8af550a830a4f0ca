# shellcheck shell=bash
# Completion for bash, loaded by bash-completion. The answers come from 'scratchfs complete'.

# The index in COMP_WORDS, which is also split at = and :, of the word that follows the arguments.
_scratchfs_index_after() {
	local IFS='' index=0 seen='' all
	all="$*"
	while ((index < COMP_CWORD && ${#seen} < ${#all})); do
		seen+=${COMP_WORDS[index++]}
	done
	echo "$index"
}

_scratchfs() {
	# shellcheck disable=SC2034 # _init_completion sets prev
	local cur prev words cword answer
	_init_completion -n =: || return

	mapfile -t answer < <(command scratchfs complete -- "${words[@]:1:cword-1}" "$cur" 2>/dev/null)
	[[ $cur != --*=* ]] || cur=${cur#*=}
	((${#answer[@]} < 2)) || answer[0]=words
	case ${answer[0]-} in
	words)
		answer=("${answer[@]:1}")
		COMPREPLY=("${answer[@]%%$'\t'*}")
		[[ ${COMPREPLY[0]-} != */ ]] || compopt -o nospace
		;;
	files) _filedir ;;
	directories) _filedir -d ;;
	command\ *) _command_offset "$(_scratchfs_index_after "${words[@]:0:${answer[0]#* }}")" ;;
	esac
}

complete -F _scratchfs scratchfs
