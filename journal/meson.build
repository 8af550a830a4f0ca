subdir('archive')
subdir('changes')
subdir('commit')
subdir('history')
