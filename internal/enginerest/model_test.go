package enginerest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const model = "\uFEFF" + `<?xml version="1.0" encoding="ISO-8859-1"?>
<bpmn:definitions xmlns:bpmn="http://www.omg.org/spec/BPMN/20100524/MODEL" xmlns:c="http://camunda.org/schema/1.0/bpmn">
  <bpmn:process id="p">
    <bpmn:subProcess id="sub">
      <bpmn:serviceTask id="odd">
        <bpmn:extensionElements>
          <c:properties><c:property/><c:property name="größe" value="a&amp;b"/></c:properties>
          <c:errorEventDefinition expression="${true}"/>
        </bpmn:extensionElements>
      </bpmn:serviceTask>
    </bpmn:subProcess>
    <bpmn:endEvent id="end">
      <bpmn:extensionElements><c:properties><c:property name="a" value="1"/></c:properties></bpmn:extensionElements>
      <bpmn:messageEventDefinition id="message">
        <bpmn:extensionElements><c:errorEventDefinition/></bpmn:extensionElements>
      </bpmn:messageEventDefinition>
    </bpmn:endEvent>
    <bpmn:boundaryEvent id="catch"><bpmn:errorEventDefinition/></bpmn:boundaryEvent>
  </bpmn:process>
</bpmn:definitions>`

func TestActivitiesAreFoundAtAnyDepth(t *testing.T) {
	activities, err := parseActivities(model)
	require.NoError(t, err)
	assert.Equal(t, map[string]Activity{
		"odd": {Properties: map[string]string{"größe": "a&b"}, NamelessProperty: true, MapsErrors: true},
		"end": {Properties: map[string]string{"a": "1"}, MapsErrors: true},
	}, activities)
}

func FuzzAModelIsReadOrRefused(f *testing.F) {
	f.Add(model)
	f.Add(model[:len(model)/2])
	f.Fuzz(func(t *testing.T, bpmn string) {
		activities, err := parseActivities(bpmn)
		assert.Equal(t, err != nil, activities == nil)
	})
}
