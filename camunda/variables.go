package camunda

// Variables are the variables that a handler sets. A value's Go type decides its type in the engine:
//
//	nil, or a nil pointer, map or slice    Null
//	string, bool                           String, Boolean
//	int8, uint8, int16                     Short
//	uint16, int32                          Integer
//	int and all wider integers             Long
//	float32, float64                       Double
//	time.Time                              Date, to the millisecond
//	[]byte                                 Bytes
//	File, XML, Object                      File, Xml, Object
//	a struct, json.RawMessage              Json
//	any other map, slice or array          a Java map or list
//
// A pointer stands for what it points to. A type that marshals itself to a JSON string, number or Boolean,
// as a UUID does, is sent as that. Json, Xml and Object need the engine's Spin plugin.
//
// Where all elements of a map or list have one type, Java reads them as this table says: a []int64 is an
// ArrayList<Long>, and a map[string]time.Time has Dates. Where they differ, or the engine has no Spin, JSON's
// own types must do: a float is a Double, an integer is an Integer if it fits, and a time is RFC 3339 text.
type Variables map[string]any

// File is a variable of the type File. It needs a Name.
type File struct {
	Name     string
	MIMEType string
	Encoding string
	Content  []byte
}

// XML is the document in a variable of the type Xml.
type XML string

// Object is a Java object that is serialized as JSON.
type Object struct {
	// TypeName is its Java class, such as "com.example.Order".
	TypeName string
	// Value is anything that marshals to JSON. In an Object that was read, it is a [encoding/json.RawMessage].
	Value any
}

// Local marks a value in [Variables] as local to the task. Output mappings see it, and the rest of the
// process does not. The engine takes no local variables with a BPMN error.
func Local(value any) any {
	m := marks(value)
	m.local = true
	return m
}

// Transient marks a value in [Variables] as one that the engine does not store. It lasts until the process
// next waits, stays out of history, and may be of any length.
func Transient(value any) any {
	m := marks(value)
	m.transient = true
	return m
}

type marked struct {
	value            any
	local, transient bool
}

func marks(value any) marked {
	if m, ok := value.(marked); ok {
		return m
	}
	return marked{value: value}
}

// MarshalJSON keeps a mark inside a map or a struct from turning the value into {}.
func (marked) MarshalJSON() ([]byte, error) { return nil, errMisplacedMark }
