import java.io.FileInputStream;
import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import java.util.Properties;

/** Loads each file as Kafka does, and prints a line of "FILE KEY VALUE", in hex, for each setting. */
public class Load {
    public static void main(String[] files) throws Exception {
        for (String file : files) {
            Properties properties = new Properties();
            try (FileInputStream in = new FileInputStream(file)) {
                properties.load(in);
            }
            properties.forEach((key, value) -> System.out.println(hex(file) + " " + hex(key) + " " + hex(value)));
        }
    }

    static String hex(Object text) {
        return HexFormat.of().formatHex(text.toString().getBytes(StandardCharsets.UTF_8));
    }
}
