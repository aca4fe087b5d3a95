module github.com/retry/retry/cmd/retrygen

go 1.26.0

// This module does not require the root: go install refuses a go.mod that has
// the replace directive which that would take.
require (
	github.com/stretchr/testify v1.12.1
	golang.org/x/tools v0.52.0
)

require (
	go.yaml.in/yaml/v3 v3.0.5 // indirect
	golang.org/x/mod v0.42.0 // indirect
	golang.org/x/sync v0.24.0 // indirect
)

tool github.com/retry/retry/cmd/retrygen
