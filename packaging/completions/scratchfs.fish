# Completion for fish. The answers come from 'scratchfs complete'.

function __scratchfs_complete
    set -l words (commandline --tokenize --cut-at-cursor --current-process)[2..]
    set -l token (commandline --cut-at-cursor --current-token)
    set -l answer (command scratchfs complete -- $words "$token" 2>/dev/null)

    set -l flag (string match --regex -- '^--[^=]+=' "$token")
    set -l value (string replace --regex -- '^--[^=]+=' '' "$token")
    set --query answer[2]; and set answer[1] words
    switch "$answer[1]"
        case words
            string join \n -- "$flag"$answer[2..]
        case files directories
            # A command that does not exist gets fish's own completion of files.
            set -l paths (complete --do-complete "__scratchfs_no_command $value")
            test $answer[1] = files; or set paths (string match --entire --regex -- '/$' $paths)
            string join \n -- "$flag"$paths
        case 'command *'
            set -l start (string split ' ' $answer[1])[2]
            set -l before
            test $start -gt (count $words); or set before (string escape -- $words[$start..])
            set -l line (string join " " -- $before "$token")
            complete --do-complete "$line"
    end
end

complete --command scratchfs --no-files --arguments '(__scratchfs_complete)'
