@if(!debug)

package main

// The user's values are laid over these. Defaults belong in config.cue.
values: {}
