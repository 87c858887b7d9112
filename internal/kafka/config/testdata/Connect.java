import java.util.stream.Collectors;
import org.apache.zookeeper.client.ConnectStringParser;

/** Prints what ZooKeeper's client makes of each argument. */
public class Connect {
    public static void main(String[] values) {
        for (String value : values) {
            var parsed = new ConnectStringParser(value);
            String servers = parsed.getServerAddresses().stream()
                .map(a -> (a.getHostString().contains(":") ? "[" + a.getHostString() + "]" : a.getHostString()) + ":" + a.getPort())
                .collect(Collectors.joining(" "));
            System.out.println(value + " is [" + servers + "] under " + (parsed.getChrootPath() == null ? "" : parsed.getChrootPath()) + ".");
        }
    }
}
