package main

// The defaults are in config.cue.
values: {}
