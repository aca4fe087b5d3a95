package tasks_test

import (
	"testing"

	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/enginetest"
)

func TestMemoryConforms(t *testing.T) {
	enginetest.Run(t, func(*testing.T) tasks.Engine { return tasks.Memory() })
}
