package connector

import (
	"mime"
	"net/http"
	"strings"
	"unicode/utf8"
)

type httpOutput struct {
	StatusCode int32             `json:"statusCode"`
	Response   any               `json:"response"` // a string, or the bytes of what is not text
	Headers    map[string]string `json:"headers"`
}

func outputOf(resp *http.Response, body []byte, hidden secrets) httpOutput {
	headers := make(map[string]string, len(resp.Header))
	for name, values := range resp.Header {
		switch name {
		case "Set-Cookie", "Set-Cookie2", "Cookie", "Authorization":
		default:
			headers[name] = hidden.redact(strings.Join(values, ", "))
		}
	}
	return httpOutput{
		StatusCode: int32(resp.StatusCode),
		Response:   textOf(hidden.redact(string(body)), resp.Header.Get("Content-Type")),
		Headers:    headers,
	}
}

// textOf returns body as a string if it is UTF-8 or says that it is Latin-1,
// and otherwise as bytes, so that nothing is lost.
func textOf(body, contentType string) any {
	_, parameters, _ := mime.ParseMediaType(contentType) // what is malformed names no charset
	switch {
	case strings.EqualFold(parameters["charset"], "ISO-8859-1"):
		var text strings.Builder
		for _, c := range []byte(body) {
			text.WriteRune(rune(c))
		}
		return text.String()
	case utf8.ValidString(body):
		return strings.TrimPrefix(body, "\uFEFF")
	}
	return []byte(body)
}
