import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.*;
import javax.net.ssl.*;
import org.apache.kafka.clients.admin.AdminClientConfig;
import org.apache.kafka.common.security.ssl.DefaultSslEngineFactory;
import org.apache.kafka.common.utils.Utils;

/** Connects as Kafka would with each file of settings, and prints a line: who the server took it for, or why it failed. */
class Verdicts {
    public static void main(String[] files) throws Exception {
        for (String file : files) {
            Properties settings = Utils.loadProps(file);
            List<String> options = settings.stringPropertyNames().stream().filter(key -> key.startsWith("javax.")).toList();
            options.forEach(key -> System.setProperty(key, settings.getProperty(key)));
            try {
                System.out.println("verdict " + whoAmI(settings));
            } catch (Exception e) {
                System.out.println("verdict refused: " + e.toString().replace('\n', ' '));
            }
            options.forEach(System::clearProperty);
        }
    }

    static String whoAmI(Properties settings) throws Exception {
        DefaultSslEngineFactory factory = new DefaultSslEngineFactory();
        factory.configure(new AdminClientConfig(settings).values());
        String[] address = settings.getProperty("bootstrap.servers").split(":");
        try (SSLSocket socket = (SSLSocket) factory.sslContext().getSocketFactory().createSocket(address[0], Integer.parseInt(address[1]))) {
            socket.getOutputStream().write(new byte[] {0, 0, 0, 11, 0, 60, 0, 0, 0, 0, 0, 1, 0, 0, 0}); // DescribeCluster
            DataInputStream in = new DataInputStream(socket.getInputStream());
            return new String(in.readNBytes(in.readInt()), StandardCharsets.ISO_8859_1).replaceAll("(?s).*User:([\\w=-]+).*", "$1");
        }
    }
}
