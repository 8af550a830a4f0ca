subdir('client')
subdir('control')
subdir('daemon')
subdir('state')
