package enginerest

import (
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// Activity is what a model's extension elements say about one activity.
type Activity struct {
	Properties map[string]string
	// NamelessProperty is set if a camunda:property has no name. The engine cannot send such a task's properties.
	NamelessProperty bool
	// MapsErrors is set if a camunda:errorEventDefinition may turn a failure into a BPMN error.
	MapsErrors bool
}

// Activities returns the activities of a process definition that have extension elements, by id.
func (c *Client) Activities(ctx context.Context, definition string) (map[string]Activity, error) {
	var model struct {
		XML string `json:"bpmn20Xml"`
	}
	if err := c.call(ctx, http.MethodGet, "/process-definition/"+url.PathEscape(definition)+"/xml", nil, &model); err != nil {
		return nil, err
	}
	activities, err := parseActivities(model.XML)
	if err != nil {
		return nil, &Error{Status: http.StatusOK, Message: fmt.Sprintf("the model is unreadable: %v", err)}
	}
	return activities, nil
}

// element is any element of a model.
type element struct {
	XMLName    xml.Name
	ID         string `xml:"id,attr"`
	Extensions *struct {
		Properties []struct {
			Name  *string `xml:"name,attr"`
			Value string  `xml:"value,attr"`
		} `xml:"properties>property"`
		ErrorDefinitions []struct{} `xml:"errorEventDefinition"`
	} `xml:"extensionElements"`
	Children []element `xml:",any"`
}

func parseActivities(bpmn string) (map[string]Activity, error) {
	decoder := xml.NewDecoder(strings.NewReader(strings.TrimPrefix(bpmn, "\uFEFF")))
	// The text came in JSON, so it is UTF-8 whatever it declares.
	decoder.CharsetReader = func(_ string, text io.Reader) (io.Reader, error) { return text, nil }
	var root element
	if err := decoder.Decode(&root); err != nil {
		return nil, err
	}
	activities := map[string]Activity{}
	root.collect(root.ID, activities)
	return activities, nil
}

// collect files e's extensions under its own id, and those of an event's definition under the event's.
func (e *element) collect(parent string, activities map[string]Activity) {
	id := e.ID
	if e.XMLName.Local == "messageEventDefinition" {
		id = parent
	}
	if e.Extensions != nil {
		activity := activities[id]
		activity.MapsErrors = activity.MapsErrors || len(e.Extensions.ErrorDefinitions) > 0
		for _, property := range e.Extensions.Properties {
			if property.Name == nil {
				activity.NamelessProperty = true
				continue
			}
			if activity.Properties == nil {
				activity.Properties = map[string]string{}
			}
			activity.Properties[*property.Name] = property.Value
		}
		activities[id] = activity
	}
	for i := range e.Children {
		e.Children[i].collect(id, activities)
	}
}
