// Takes one task with the official JavaScript client, and prints "name=value" for each variable, with the type that it
// got. The arguments are the engine's URL and the topic.
import { Client, File } from "camunda-external-task-client-js";

async function describe(value) {
  if (value instanceof File) {
    return `file of ${JSON.stringify([...(await value.load()).content])}`;
  }
  if (value instanceof Date) {
    return `Date ${value.toISOString()}`;
  }
  return `${typeof value} ${typeof value === "string" ? value : JSON.stringify(value)}`;
}

const [baseUrl, topic] = process.argv.slice(2);
new Client({ baseUrl }).subscribe(topic, async ({ task, taskService }) => {
  for (const [name, value] of Object.entries(task.variables.getAll())) {
    console.log(`${name}=${await describe(value)}`);
  }
  await taskService.complete(task);
  process.exit(0);
});
