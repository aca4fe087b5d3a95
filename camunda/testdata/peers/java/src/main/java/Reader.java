import static java.util.stream.Collectors.joining;

import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Date;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.camunda.bpm.client.ExternalTaskClient;

/**
 * Takes one task with the official Java client, and prints "name=value" for each variable, with the classes that it
 * got. The arguments are the engine's URL and the topic. It completes the task with objects of its own if the
 * variable "reply" is there.
 */
public class Reader {
  public static class Invoice {
    public long id = 7;
    public double total = 20;
    public Date due = new Date(1927857906789L);
    public List<Date> reminders = List.of(due);
  }

  public static void main(String[] args) {
    var client = ExternalTaskClient.create().baseUrl(args[0]).disableBackoffStrategy().asyncResponseTimeout(1000).build();
    client.subscribe(args[1]).handler((task, service) -> {
      try {
        task.getAllVariables().forEach((name, value) -> System.out.println(name + "=" + describe(value)));
        service.complete(task, task.getVariable("reply") == null ? Map.of() : reply());
      } catch (RuntimeException e) {
        e.printStackTrace();
        Runtime.getRuntime().halt(1);
      }
      Runtime.getRuntime().halt(0);
    }).open();
  }

  static Map<String, Object> reply() {
    var invoice = new Invoice();
    return Map.of("invoice", invoice, "invoices", new ArrayList<>(List.of(invoice)), "dates", new ArrayList<>(invoice.reminders),
        "entries", new HashMap<>(Map.of("due", invoice.due, "total", invoice.total)));
  }

  static String describe(Object value) {
    if (value == null) {
      return "null";
    } else if (value instanceof List<?> list) {
      return list.stream().map(Reader::describe).collect(joining(", ", "[", "]"));
    } else if (value instanceof Map<?, ?> map) {
      return map.entrySet().stream().map(e -> e.getKey() + ": " + describe(e.getValue())).sorted().collect(joining(", ", "{", "}"));
    } else if (value instanceof Date date) {
      return "Date " + date.toInstant();
    } else if (value instanceof byte[] bytes) {
      return "byte[] " + Arrays.toString(bytes);
    } else if (value instanceof Invoice invoice) {
      return "Invoice " + describe(List.of(invoice.id, invoice.total, invoice.due, invoice.reminders));
    } else if (value instanceof InputStream file) {
      try {
        return "file of " + describe(file.readAllBytes());
      } catch (IOException e) {
        return e.toString();
      }
    }
    return value.getClass().getSimpleName() + " " + value;
  }
}
