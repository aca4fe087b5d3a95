// Package proptest seeds rapid, so that property tests check the same cases on
// every run. Tests import it for that effect alone. To explore other cases, set
// RAPID_SEED to another number.
package proptest

import (
	"flag"

	_ "pgregory.net/rapid" // defines the flags
)

func init() {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.DefValue == "0" || f.DefValue == "false" {
			if err := f.Value.Set(value); err != nil {
				panic(err)
			}
		}
	}
}
