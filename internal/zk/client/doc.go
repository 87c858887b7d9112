// Package client is a zktree.Session on a real ZooKeeper, 3.4 to 3.9.
//
// go-zookeeper keeps the session alive and sends the writes. It has no SASL,
// recursive watch or multi-read, so it talks to the server through a link, which
// relays its frames and adds our own to the same connection. That keeps the
// order that zktree.Session promises:
//
//   - One goroutine reads the socket, and delivers an event before it looks at
//     the replies behind it.
//   - A call is bound to one link. When the link fails, watchers hear
//     Disconnected before the call fails, and its write is never sent later.
//   - A new link takes calls only after it has logged in, synced and set the
//     watch again, and after watchers have heard Reconnected.
package client
