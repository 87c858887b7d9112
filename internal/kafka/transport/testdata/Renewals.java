import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.utils.Utils;

/** Keeps Kafka's client busy until it has logged in again twice, or has lost a connection. */
class Renewals {
    public static void main(String[] args) throws Exception {
        try (Admin admin = Admin.create(Utils.loadProps(args[0]))) {
            while (count(admin, "successful-reauthentication-total") < 2 && count(admin, "connection-close-total") == 0) {
                admin.describeCluster().clusterId().get();
                Thread.sleep(50);
            }
            System.out.println("verdict logged in again twice, lost " + count(admin, "connection-close-total") + " connections");
        }
    }

    static long count(Admin admin, String name) {
        return admin.metrics().values().stream().filter(metric -> metric.metricName().name().equals(name))
            .mapToLong(metric -> ((Number) metric.metricValue()).longValue()).sum();
    }
}
