package grpcretry

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/rules"
)

// CodeIn matches an error whose gRPC status has one of the codes. It panics if
// there is none, or one that is OK or that gRPC does not define.
func CodeIn(list ...codes.Code) rules.Rule {
	argument.Given("grpcretry.CodeIn", "codes", len(list) > 0)
	for _, code := range list {
		if code == codes.OK || code > codes.Unauthenticated {
			panic(fmt.Sprintf("grpcretry.CodeIn: %v is not the code of a gRPC error", code))
		}
	}
	list = slices.Clone(list)
	return rules.If(func(err error) bool { return slices.Contains(list, statusIn(err).Code()) }).
		Described(fmt.Sprintf("on gRPC code %v", list))
}

// Transient matches failures that may pass by themselves: Unavailable,
// DeadlineExceeded, ResourceExhausted unless a message is too large, and a stream
// that was reset with no fault found in the request.
func Transient() rules.Rule {
	return rules.If(isTransient).Described("on transient gRPC failures")
}

func isTransient(err error) bool {
	switch s := statusIn(err); s.Code() {
	case codes.Unavailable, codes.DeadlineExceeded:
		return true
	case codes.ResourceExhausted:
		return !strings.Contains(s.Message(), "larger than max")
	case codes.Internal:
		reset, ok := strings.CutPrefix(s.Message(), "stream terminated by RST_STREAM with error code: ")
		return ok && (reset == "NO_ERROR" || reset == "INTERNAL_ERROR")
	default:
		return false
	}
}

type statusError interface {
	error
	GRPCStatus() *status.Status
}

// statusIn returns the status in err's tree, or nil, whose code is OK. Unlike
// status.FromError, it leaves the message as it is.
func statusIn(err error) *status.Status {
	if found, ok := errors.AsType[statusError](err); ok {
		return found.GRPCStatus()
	}
	return nil
}
