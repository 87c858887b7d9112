import kafka.server.KafkaConfig;
import org.apache.kafka.common.utils.Utils;

/** Validates each file as a starting server does, and prints the keys that this release does not define. */
public class Check {
    public static void main(String[] files) throws Exception {
        for (String file : files) {
            var properties = Utils.loadProps(file);
            KafkaConfig.fromProps(properties, false);
            for (String key : properties.stringPropertyNames()) {
                if (!KafkaConfig.configDef().names().contains(key)) {
                    System.out.println("undefined " + key);
                }
            }
        }
    }
}
