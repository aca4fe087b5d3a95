// The official JavaScript client, following the orders that worker_test.go describes.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, Variables } from "camunda-external-task-client-js";

const dues = new Map();

function serve(topic, slots, millis) {
  const tuning = slots > 0 ? { maxTasks: slots, maxParallelExecutions: slots, interval: 10, asyncResponseTimeout: 500 } : {};
  const client = new Client({ baseUrl: process.argv[2], ...tuning });
  let begun = false;
  client.subscribe(topic, async ({ task, taskService }) => {
    if (!begun) {
      begun = true;
      console.log("begun");
    }
    if (millis > 0) {
      await sleep(millis);
    } else if (task.retries === null) {
      dues.set(task.id, performance.now() + 1000);
      return taskService.handleFailure(task, { errorMessage: "busy", retries: 1, retryTimeout: 1000 });
    } else {
      console.log(String(performance.now() - dues.get(task.id)));
    }
    return taskService.complete(task, new Variables().set("receipt", task.id));
  });
  return client;
}

let client;
for await (const order of createInterface({ input: process.stdin })) {
  const [topic, slots, millis] = order.split(" ");
  if (topic === "stop") {
    client.stop();
    console.log("stopped");
  } else {
    client = serve(topic, Number(slots), Number(millis));
  }
}
process.exit(0);
