import java.util.Map;
import java.util.Scanner;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.hc.client5.http.impl.io.PoolingHttpClientConnectionManagerBuilder;
import org.camunda.bpm.client.ExternalTaskClient;
import org.camunda.bpm.client.task.ExternalTask;
import org.camunda.bpm.client.task.ExternalTaskService;

/** The official Java client, following the orders that worker_test.go describes. */
public class Peer {
  static final Executor pool = Executors.newFixedThreadPool(128);
  static final Map<String, Long> dues = new ConcurrentHashMap<>();

  public static void main(String[] args) {
    ExternalTaskClient client = null;
    for (var orders = new Scanner(System.in); orders.hasNext(); ) {
      var topic = orders.next();
      if (topic.equals("stop")) {
        client.stop();
        System.out.println("stopped");
      } else {
        client = serve(args[0], topic, orders.nextInt(), orders.nextInt());
      }
    }
    System.exit(0);
  }

  static ExternalTaskClient serve(String url, String topic, int slots, int millis) {
    var builder = ExternalTaskClient.create().baseUrl(url);
    if (slots > 0) {
      var connections = PoolingHttpClientConnectionManagerBuilder.create().setMaxConnTotal(256).setMaxConnPerRoute(256).build();
      builder.maxTasks(slots / 2).asyncResponseTimeout(500).disableBackoffStrategy()
          .customizeHttpClient(http -> http.setConnectionManager(connections));
    }
    var client = builder.build();
    var free = new Semaphore(slots);
    var begun = new AtomicBoolean();
    client.subscribe(topic).handler((task, service) -> {
      if (!begun.getAndSet(true)) {
        System.out.println("begun");
      }
      if (slots == 0) {
        handle(task, service, millis);
        return;
      }
      free.acquireUninterruptibly();
      pool.execute(() -> {
        try {
          handle(task, service, millis);
        } finally {
          free.release();
        }
      });
    }).open();
    return client;
  }

  static void handle(ExternalTask task, ExternalTaskService service, int millis) {
    if (millis > 0) {
      try {
        Thread.sleep(millis);
      } catch (InterruptedException e) {
        return;
      }
    } else if (task.getRetries() == null) {
      dues.put(task.getId(), System.nanoTime() + 1_000_000_000L);
      service.handleFailure(task, "busy", "", 1, 1000);
      return;
    } else {
      System.out.println((System.nanoTime() - dues.remove(task.getId())) / 1e6);
    }
    service.complete(task, Map.of("receipt", task.getId()));
  }
}
