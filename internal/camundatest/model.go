package camundatest

import "fmt"

// The end events of a [Model].
const (
	Done   = "done"
	Caught = "caught"
)

// Model returns a process of one external task, with name as both its key and its topic. It ends at [Done],
// or after any BPMN error at [Caught], with the variables errorCode and errorMessage. Extensions is XML for
// the task's extensionElements, in which the prefix camunda is bound.
func Model(name, extensions string) string {
	return Definitions(fmt.Sprintf(`
<process id="%[1]s" isExecutable="true">
  <startEvent id="start"/>
  <sequenceFlow id="toWork" sourceRef="start" targetRef="work"/>
  <serviceTask id="work" camunda:type="external" camunda:topic="%[1]s">
    <extensionElements>%[2]s</extensionElements>
  </serviceTask>
  <sequenceFlow id="toDone" sourceRef="work" targetRef="done"/>
  <endEvent id="done"/>
  <boundaryEvent id="error" attachedToRef="work">
    <errorEventDefinition camunda:errorCodeVariable="errorCode" camunda:errorMessageVariable="errorMessage"/>
  </boundaryEvent>
  <sequenceFlow id="toCaught" sourceRef="error" targetRef="caught"/>
  <endEvent id="caught"/>
</process>`, name, extensions))
}

// Definitions makes a BPMN document of process elements.
func Definitions(processes string) string {
	return `<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL" xmlns:camunda="http://camunda.org/schema/1.0/bpmn"` +
		` targetNamespace="urn:camundatest">` + processes + `</definitions>`
}

// Property returns the XML of one extension property.
func Property(name, value string) string {
	return fmt.Sprintf(`<camunda:properties><camunda:property name=%q value=%q/></camunda:properties>`, name, value)
}
