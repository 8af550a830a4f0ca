subdir('changes')
subdir('commit')
subdir('history')
subdir('archive')
