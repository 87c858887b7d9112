import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.stream.Collectors;
import org.apache.kafka.common.Endpoint;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclBindingFilter;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.resource.ResourceType;
import org.apache.kafka.server.authorizer.*;

/** Allows all but the creation of topics whose names begin with the value of guard.prefix. */
public class Guard implements Authorizer {
  private String prefix;

  public void configure(Map<String, ?> settings) {
    prefix = settings.get("guard.prefix").toString();
  }

  public Map<Endpoint, ? extends CompletionStage<Void>> start(AuthorizerServerInfo server) {
    return server.endpoints().stream().collect(Collectors.toMap(e -> e, e -> CompletableFuture.<Void>completedFuture(null)));
  }

  public List<AuthorizationResult> authorize(AuthorizableRequestContext context, List<Action> actions) {
    return actions.stream().map(a -> denies(a) ? AuthorizationResult.DENIED : AuthorizationResult.ALLOWED).toList();
  }

  private boolean denies(Action action) {
    var resource = action.resourcePattern();
    return action.operation() == AclOperation.CREATE && (resource.resourceType() == ResourceType.CLUSTER || resource.name().startsWith(prefix));
  }

  public List<? extends CompletionStage<AclCreateResult>> createAcls(AuthorizableRequestContext context, List<AclBinding> bindings) {
    throw new UnsupportedOperationException();
  }

  public List<? extends CompletionStage<AclDeleteResult>> deleteAcls(AuthorizableRequestContext context, List<AclBindingFilter> filters) {
    throw new UnsupportedOperationException();
  }

  public Iterable<AclBinding> acls(AclBindingFilter filter) {
    return List.of();
  }

  public void close() {}
}
