package enginerest

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var answers = []struct {
	status int
	body   string
	want   Kind
}{
	{503, "", Unavailable},
	{429, `{"message":"slow down"}`, Unavailable},
	{500, `{"type":"InvalidRequestException","message":"At the moment the server has to handle too many requests at the same time."}`, Unavailable},
	{500, `{"type":"RestException","message":"Request rejected due to shutdown of application server."}`, Unavailable},
	{500, `{"type":"CannotCreateTransactionException","message":"Could not open JDBC Connection for transaction","code":null}`, Unavailable},
	{502, `{"type":"BadGateway"}`, Unavailable},
	{500, `{"type":"TransactionSystemException"}`, Storage},
	{404, "<html>", Misdirected},
	{404, `{"type":"NotFoundException","message":"HTTP 404 Not Found","code":null}`, Misdirected},
	{404, `{"type":"about:blank","message":"route does not exist"}`, Misdirected},
	{502, `{"code":14,"message":"upstream is down"}`, Unavailable},
	{400, `{"type":"InvalidRequestException","message":"No process engine available"}`, Misdirected},
	{401, "", Unauthorized},
	{500, `{"type":"OptimisticLockingException","code":1}`, Conflict},
	{500, `{"type":"ProcessEnginePersistenceException","code":10000}`, Conflict},
	{500, `{"type":"ProcessEnginePersistenceException","code":0}`, Storage},
	{500, `{"type":"ProcessEnginePersistenceException","code":10002}`, Refused},
	{500, `{"type":"LedgerClosed","message":"thrown by a delegate","code":null}`, Refused},
	{500, `{"type":"RuntimeException","message":"the account does not exist"}`, Refused},
	{404, `{"type":"RestException","message":"External task with id 1 does not exist"}`, Gone},
	{400, `{"type":"RestException","message":"It is locked by worker 'null'."}`, Taken},
	{400, `{"type":"RestException","message":"Cannot extend a lock that expired"}`, Expired},
	{400, `{"type":"RestException","message":"ENGINE-03043 ExternalTask with id '1' is suspended."}`, Suspended},
	{413, "<html>", Refused},
	{403, "<html>", Forbidden},
	{400, "<html>", Forbidden},
	{403, `{"type":"AuthorizationException"}`, Forbidden},
	{400, "Null key for a Map not allowed in JSON (use a converting NullKeySerializer?)", Forbidden},
}

func TestKinds(t *testing.T) {
	for _, a := range answers {
		assert.Equal(t, a.want, KindOf(readError(a.status, strings.NewReader(a.body))), a)
	}
	assert.Equal(t, Unavailable, KindOf(io.ErrUnexpectedEOF))
}

func FuzzOnlyTheEnginesWordsAreRepeated(f *testing.F) {
	for _, a := range answers {
		f.Add(a.status, a.body)
	}
	f.Fuzz(func(t *testing.T, status int, body string) {
		err := readError(status, strings.NewReader(body))
		assert.Equal(t, status, err.Status)
		if err.Type == "" && !errors.Is(err, ErrNamelessProperty) {
			assert.Equal(t, &Error{Status: status}, err)
			assert.Contains(t, []Kind{Unavailable, Misdirected, Unauthorized, Forbidden, Refused}, KindOf(err))
		}
	})
}
