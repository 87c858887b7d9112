import java.io.File;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Collections;
import java.util.jar.JarFile;

/** Prints the classes, in a directory of Kafka's jars, that a server's key can name. */
public class Classes {
    static final String[] KINDS = {
        "org.apache.kafka.common.Configurable",
        "org.apache.kafka.common.security.auth.AuthenticateCallbackHandler",
        "org.apache.kafka.common.security.auth.KafkaPrincipalBuilder",
        "org.apache.kafka.common.security.auth.Login",
        "org.apache.kafka.common.replica.ReplicaSelector",
        "org.apache.kafka.coordinator.group.api.assignor.PartitionAssignor",
        "org.apache.kafka.coordinator.group.assignor.PartitionAssignor",
        "javax.security.auth.spi.LoginModule",
        "kafka.metrics.KafkaMetricsReporter",
        "org.apache.kafka.server.metrics.KafkaMetricsReporter",
    };

    static Class<?> load(String name) {
        try {
            return Class.forName(name, false, ClassLoader.getSystemClassLoader());
        } catch (ClassNotFoundException | LinkageError e) {
            return void.class;
        }
    }

    public static void main(String[] args) throws Exception {
        var kinds = new ArrayList<Class<?>>();
        for (String kind : KINDS) {
            kinds.add(load(kind));
        }
        for (File jar : new File(args[0]).listFiles((dir, name) -> name.startsWith("kafka"))) {
            for (var entry : Collections.list(new JarFile(jar).entries())) {
                String name = entry.getName().replace('/', '.').replaceFirst("\\.class$", "");
                if (!entry.getName().endsWith(".class") || name.matches(".*(\\$|\\.(tools|clients|streams)\\.).*")) {
                    continue;
                }
                Class<?> c = load(name);
                if (Modifier.isAbstract(c.getModifiers()) || kinds.stream().noneMatch(kind -> kind.isAssignableFrom(c))) {
                    continue;
                }
                try {
                    c.getDeclaredConstructor();
                    System.out.println(name);
                } catch (NoSuchMethodException e) {
                    // Kafka could not make one.
                }
            }
        }
    }
}
