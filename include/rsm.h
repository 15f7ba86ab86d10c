/*
 * rsm: the plugin ABI and librsm. SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * Rules for both:
 * - A struct that begins with `size` may grow, only at its end. Whoever fills it in sets `size` to
 *   its own sizeof, and whoever reads it takes what lies past `size` as zero. For an output, the
 *   caller sets `size` and the callee writes no more than that. All other structs are frozen.
 * - Integers are in host byte order, and MADs in wire order. Text is UTF-8, ended by a NUL.
 * - Nobody frees the other's memory. A pointer argument is never NULL unless its comment says so,
 *   and is borrowed until the call returns.
 *
 * Rules for librsm, whose functions are declared here. A plugin needs none of them.
 * - Arguments are a handle, then inputs, then outputs. Outputs are written only on RSM_OK, unless
 *   the comment says otherwise. A NULL where none is allowed is RSM_ERROR_INVALID.
 * - After any result but RSM_OK, rsm_last_error() says why. No panic crosses a call.
 * - Any thread may use any handle, and several may at once. Free a handle only after every other
 *   call on it has returned. Handles may be freed in any order, and do not survive a fork.
 * - Callbacks must return: no longjmp, and no C++ exception.
 */

#ifndef RSM_H
#define RSM_H

/* Generated from the Rust sources by `RSM_REGENERATE=1 cargo test -p rsm-capi`. */

#include <stddef.h>
#include <stdint.h>

/**
 * Log level: something failed.
 */
#define RSM_LOG_ERROR 1

/**
 * Log level: something needs an operator's eye.
 */
#define RSM_LOG_WARN 2

/**
 * Log level: a normal event.
 */
#define RSM_LOG_INFO 3

/**
 * Log level: detail for finding a fault.
 */
#define RSM_LOG_DEBUG 4

/**
 * Log level: every MAD.
 */
#define RSM_LOG_TRACE 5

/**
 * An event that only its text describes. Treat unknown kinds alike.
 */
#define RSM_EVENT_OTHER 0

/**
 * A sweep has brought the subnet up.
 */
#define RSM_EVENT_SUBNET_UP 1

/**
 * A link appeared between `guid` and `peer_guid`, which are node GUIDs.
 */
#define RSM_EVENT_LINK_UP 2

/**
 * The link between `guid` and `peer_guid`, which are node GUIDs, was lost.
 */
#define RSM_EVENT_LINK_DOWN 3

/**
 * The end port with the port GUID `guid` came into service.
 */
#define RSM_EVENT_PORT_UP 4

/**
 * The end port with the port GUID `guid` left.
 */
#define RSM_EVENT_PORT_DOWN 5

/**
 * A trap arrived; see `notice`.
 */
#define RSM_EVENT_TRAP 6

/**
 * The manager's role changed; see `role`.
 */
#define RSM_EVENT_ROLE 7

/**
 * This listener fell behind, and `missed` events before this one were dropped.
 */
#define RSM_EVENT_MISSED 8

/**
 * A problem of the kind `topic` began, at the node `guid` unless that is 0. Only services hear it.
 */
#define RSM_EVENT_PROBLEM 9

/**
 * Such a problem ended. Only services hear it.
 */
#define RSM_EVENT_PROBLEM_ENDED 10

/**
 * Another service's note of the kind `topic`, placed as a problem is. Only services hear it.
 */
#define RSM_EVENT_NOTE 11

/**
 * Claim flag: every attribute that nobody else claims, and not only `attribute`.
 */
#define RSM_CLAIM_ANY_ATTRIBUTE 1

/**
 * The longest message that is sent or received: 64 MiB.
 */
#define RSM_MAX_MESSAGE 67108864

/**
 * Receiver flag: `receive` never blocks, so it may run on the thread that reads the port.
 */
#define RSM_RECEIVER_NEVER_BLOCKS 1

/**
 * Nothing is cabled to the port.
 */
#define RSM_PEER_NONE 0

/**
 * A switch is cabled to the port.
 */
#define RSM_PEER_SWITCH 1

/**
 * An adapter's or a router's port is cabled to the port.
 */
#define RSM_PEER_HOST 2

/**
 * The port's cable is drained or avoided, and so shows as `RSM_PEER_NONE`.
 */
#define RSM_ROUTE_DRAINED 1

/**
 * The port's host needs routes, but carries no weight in the balance.
 */
#define RSM_ROUTE_WEIGHTLESS 2

/**
 * The table entry of a LID with no route.
 */
#define RSM_NO_ROUTE 255

/**
 * The most requests that one service may have unanswered.
 */
#define RSM_SERVICE_BUDGET 4096

/**
 * Severity: nothing is broken.
 */
#define RSM_SEVERITY_ADVICE 0

/**
 * Severity: it needs an operator's eye.
 */
#define RSM_SEVERITY_WARNING 1

/**
 * Severity: it needs action.
 */
#define RSM_SEVERITY_ERROR 2

/**
 * `RsmSubnetPort.peer_node` of a port with no link.
 */
#define RSM_NO_NODE 4294967295

/**
 * Link layer: InfiniBand.
 */
#define RSM_LINK_INFINIBAND 0

/**
 * Link layer: Ethernet, which has no subnet management.
 */
#define RSM_LINK_ETHERNET 1

/**
 * Link layer: something else.
 */
#define RSM_LINK_OTHER 2

/**
 * Binding flag: the transport segments and reassembles this class's long messages.
 */
#define RSM_BIND_RMPP 1

/**
 * Nothing arrived in time.
 */
#define RSM_RECEIVED_NOTHING 0

/**
 * A message is in the buffer.
 */
#define RSM_RECEIVED_MAD 1

/**
 * A request of ours got no reply; at least its 24-byte header is in the buffer. Optional.
 */
#define RSM_RECEIVED_EXPIRED 2

/**
 * The next message needs `len` bytes, and stays queued.
 */
#define RSM_RECEIVED_TOO_LARGE 3

/**
 * Role: take Get and Set; in the SA's class also GetTable, GetTraceTable and Delete.
 */
#define RSM_ROLE_RESPONDER 1

/**
 * Role: take Trap and TrapRepress.
 */
#define RSM_ROLE_TRAPS 2

/**
 * Role: take Report.
 */
#define RSM_ROLE_REPORTS 4

/**
 * Send flag: go to the master subnet manager's LID on its SL, whatever `lid` and `sl` are.
 */
#define RSM_SEND_TO_SM 1

/**
 * Send flag: Omni-Path's 16B packets. It is always refused, with `RSM_ERROR_UNSUPPORTED`.
 */
#define RSM_SEND_16B 2

/**
 * Send flag: expect no reply, as for a response or a Send.
 */
#define RSM_SEND_NO_REPLY 4

/**
 * The most SMPs in one call of `rsm_port_request_all`.
 */
#define RSM_MOST_SMPS 4194304

/**
 * The level of librsm's interface that this header declares. It rises when something is added.
 */
#define RSM_VERSION_LEVEL 2

/**
 * The plugins, their options and one transport. It may be freed before what was made from it.
 */
typedef struct RsmContext RsmContext;

/**
 * The MAD-wrapper pool, the transactions and the dispatcher of one port.
 */
typedef struct RsmEngine RsmEngine;

/**
 * A subnet manager with its SA, which runs on threads of its own.
 */
typedef struct RsmManager RsmManager;

/**
 * An open port.
 */
typedef struct RsmPort RsmPort;

/**
 * `RSM_OK` or one of `RSM_ERROR_*`. An unknown code counts as `RSM_ERROR_OTHER`.
 */
typedef int32_t RsmStatus;

/**
 * One setting.
 */
typedef struct RsmOption {
  /**
   * Its name.
   */
  const char *key;
  /**
   * Its value.
   */
  const char *value;
} RsmOption;

/**
 * A plugin's own settings over the host's. It and its strings live until the call returns.
 */
typedef struct RsmOptions {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * The first argument of `get`.
   */
  const void *context;
  /**
   * (The calling thread; never blocks.) The value of `key`, or NULL. The host warns of each of
   * the plugin's own options that `create` did not ask for in this way.
   */
  const char *(*get)(const void *context, const char *key);
  /**
   * Every setting.
   */
  const struct RsmOption *items;
  /**
   * How many `items` there are.
   */
  size_t count;
  /**
   * The host's built-in transports, for a transport that wraps one: find it by its `name`, and
   * call its `create` with these options. The tables live as long as the process. This field
   * and the next are there only if `size` covers them.
   */
  const struct RsmPlugin *const *transports;
  /**
   * How many `transports` there are.
   */
  size_t transport_count;
} RsmOptions;

/**
 * Where a callback that fails writes why. The caller owns it, and has zeroed it.
 */
typedef struct RsmError {
  /**
   * The cause, for a person to read.
   */
  char message[1024];
} RsmError;

/**
 * A local port.
 */
typedef struct RsmPortAttributes {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * The adapter's GUID.
   */
  uint64_t node_guid;
  /**
   * The port's GUID.
   */
  uint64_t port_guid;
  /**
   * The subnet prefix.
   */
  uint64_t gid_prefix;
  /**
   * The adapter's place in the system, from 0.
   */
  uint32_t adapter_index;
  /**
   * PortInfo's CapabilityMask.
   */
  uint32_t capability_mask;
  /**
   * The base LID, or 0 before a manager gives one.
   */
  uint16_t lid;
  /**
   * The master subnet manager's LID.
   */
  uint16_t sm_lid;
  /**
   * The port's number within the adapter: from 1, or 0 on a switch.
   */
  uint8_t number;
  /**
   * 1 adapter, 2 switch, 3 router.
   */
  uint8_t node_type;
  /**
   * One of `RSM_LINK_*`.
   */
  uint8_t link_layer;
  /**
   * 1 Down, 2 Init, 3 Armed, 4 Active.
   */
  uint8_t state;
  /**
   * 2 Polling, 3 Disabled, 5 LinkUp.
   */
  uint8_t physical_state;
  /**
   * The port answers to 2^LMC LIDs.
   */
  uint8_t lmc;
  /**
   * The service level on which to reach the master.
   */
  uint8_t sm_sl;
  /**
   * The link's rate, coded as in a PathRecord.
   */
  uint8_t rate;
  /**
   * Zero.
   */
  uint8_t reserved[4];
  /**
   * The adapter's name.
   */
  char adapter[64];
  /**
   * The device file that sets IsSM, or empty.
   */
  char issm_path[256];
} RsmPortAttributes;

/**
 * Takes the list of a transport's ports.
 */
typedef struct RsmPortSink {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * The first argument of `found`.
   */
  void *context;
  /**
   * (The calling thread; never blocks.) Adds a copy of one port to the list.
   */
  void (*found)(void *context, const struct RsmPortAttributes *port);
} RsmPortSink;

/**
 * A management class that a port sends, and the requests of it that the port takes.
 */
typedef struct RsmBinding {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * Incoming requests: method n is bit n % 64 of word n / 64. Zero makes a pure client.
   */
  uint64_t methods[2];
  /**
   * The vendor's OUI for classes 0x30 to 0x4F, and zero otherwise.
   */
  uint32_t oui;
  /**
   * The management class.
   */
  uint8_t mgmt_class;
  /**
   * The class version.
   */
  uint8_t class_version;
  /**
   * `RSM_BIND_*`. An unknown bit is `RSM_ERROR_UNSUPPORTED`.
   */
  uint16_t flags;
} RsmBinding;

/**
 * The other end of a MAD. Reply to the address that a request came from, unchanged.
 */
typedef struct RsmAddress {
  /**
   * The peer's GID, if `has_grh`.
   */
  uint8_t gid[16];
  /**
   * The peer's queue pair: 0 for SMPs, and usually 1 otherwise.
   */
  uint32_t qp;
  /**
   * The peer's Q_Key: 0 for SMPs, and 0x80010000 otherwise.
   */
  uint32_t q_key;
  /**
   * The GRH's flow label.
   */
  uint32_t flow_label;
  /**
   * The peer's LID, or 0xFFFF for a directed route.
   */
  uint16_t lid;
  /**
   * An index into the local port's P_Key table, if `has_pkey_index`.
   */
  uint16_t pkey_index;
  /**
   * The service level.
   */
  uint8_t sl;
  /**
   * Which of the local port's LIDs is used.
   */
  uint8_t path_bits;
  /**
   * 1 if `pkey_index` holds; 0 asks for the default partition.
   */
  uint8_t has_pkey_index;
  /**
   * 1 if the packet has a global route header, else 0.
   */
  uint8_t has_grh;
  /**
   * Which of the local port's GIDs is used.
   */
  uint8_t gid_index;
  /**
   * The GRH's hop limit.
   */
  uint8_t hop_limit;
  /**
   * The GRH's traffic class.
   */
  uint8_t traffic_class;
  /**
   * Zero.
   */
  uint8_t reserved[9];
} RsmAddress;

/**
 * What a port's `receive` found.
 */
typedef struct RsmReceived {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * The message's length in bytes.
   */
  size_t len;
  /**
   * The sender, or where an expired request was sent.
   */
  struct RsmAddress address;
  /**
   * One of `RSM_RECEIVED_*`.
   */
  uint32_t kind;
  /**
   * Zero.
   */
  uint32_t reserved;
} RsmReceived;

/**
 * The calls on an open port. One thread is in `receive`, while any thread may make the others.
 */
typedef struct RsmPortCalls {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * (Any thread; may block briefly.) Fills in the port as it is now.
   */
  RsmStatus (*attributes)(void *port, struct RsmPortAttributes *attributes, struct RsmError *error);
  /**
   * (Any thread; may block briefly.) Writes up to `capacity` entries of the P_Key table, and
   * stores the whole table's length in `count`.
   */
  RsmStatus (*pkeys)(void *port,
                     uint16_t *pkeys,
                     size_t capacity,
                     size_t *count,
                     struct RsmError *error);
  /**
   * (Any thread; may block briefly.) Binds a class and version, replacing an earlier binding.
   * A method that somebody else holds is `RSM_ERROR_BUSY`.
   */
  RsmStatus (*bind)(void *port, const struct RsmBinding *binding, struct RsmError *error);
  /**
   * (Any thread; may block briefly.) Undoes `bind`.
   */
  RsmStatus (*unbind)(void *port, uint8_t mgmt_class, uint8_t class_version, struct RsmError *error);
  /**
   * (Any thread; may block briefly.) Sets IsSM if `on` is 1, and clears it if 0.
   */
  RsmStatus (*set_is_sm)(void *port, uint8_t on, struct RsmError *error);
  /**
   * (Any thread; must not wait for the peer.) Sends a whole message, once. `reply_within_us` is
   * 0 when no reply is expected. A request's upper 32 transaction ID bits may be replaced.
   */
  RsmStatus (*send)(void *port,
                    const struct RsmAddress *to,
                    const uint8_t *mad,
                    size_t len,
                    uint64_t reply_within_us,
                    struct RsmError *error);
  /**
   * (One thread at a time; blocks up to `wait_us`.) Takes the next whole message. `capacity` is
   * at least 256. An empty queue is `RSM_OK` with `RSM_RECEIVED_NOTHING`.
   */
  RsmStatus (*receive)(void *port,
                       uint8_t *buffer,
                       size_t capacity,
                       uint64_t wait_us,
                       struct RsmReceived *received,
                       struct RsmError *error);
  /**
   * (Any thread; may block briefly.) Writes the 64 bytes of an SMP attribute as the device
   * itself knows it, for an agent in software. Optional.
   */
  RsmStatus (*read_device)(void *port,
                           uint16_t attribute,
                           uint32_t modifier,
                           uint8_t *data,
                           struct RsmError *error);
  /**
   * (Any thread; may block briefly.) Tells the device the 64 bytes of an SMP attribute after
   * its agent accepted a Set. Optional.
   */
  RsmStatus (*write_device)(void *port,
                            uint16_t attribute,
                            uint32_t modifier,
                            const uint8_t *data,
                            struct RsmError *error);
  /**
   * (Any thread; must not wait for `receive`.) Ends the wait of the `receive` that is under way,
   * or else of the next one that waits. Optional: without it, or if it fails as the port is
   * opened, the host leaves long waits to a thread of their own.
   */
  RsmStatus (*wake)(void *port, struct RsmError *error);
  /**
   * (Any thread; may block briefly.) As `bind`, but it replaces only a binding with the same
   * OUI, so that vendors can share a class. `bind` and `unbind` end them all. Optional.
   */
  RsmStatus (*bind_beside)(void *port, const struct RsmBinding *binding, struct RsmError *error);
} RsmPortCalls;

/**
 * A way to reach local ports.
 */
typedef struct RsmTransport {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * (Any thread; may block.) Calls `sink->found` for each local port, adapter by
   * adapter, on this thread and before it returns.
   */
  RsmStatus (*ports)(void *state, const struct RsmPortSink *sink, struct RsmError *error);
  /**
   * (Any thread; may block.) Opens a port that `ports` listed, and stores its handle in `port`.
   */
  RsmStatus (*open)(void *state,
                    const struct RsmPortAttributes *attributes,
                    void **port,
                    struct RsmError *error);
  /**
   * (Any thread, after every other call on the port has returned; may block.) Gives up the
   * port's bindings and IsSM, and frees it. Every port is closed before `destroy`.
   */
  void (*close)(void *port);
  /**
   * The calls on an open port.
   */
  const struct RsmPortCalls *port_calls;
} RsmTransport;

/**
 * A set of requests that one receiver answers.
 */
typedef struct RsmClaim {
  /**
   * Method n is bit n % 64 of word n / 64: Get is `{1 << 1, 0}`.
   */
  uint64_t methods[2];
  /**
   * The vendor's OUI for classes 0x30 to 0x4F, and zero otherwise.
   */
  uint32_t oui;
  /**
   * The attribute ID.
   */
  uint16_t attribute;
  /**
   * The management class.
   */
  uint8_t mgmt_class;
  /**
   * The class version.
   */
  uint8_t class_version;
  /**
   * `RSM_CLAIM_*`. The host refuses an unknown bit.
   */
  uint64_t flags;
} RsmClaim;

/**
 * A node of the subnet.
 */
typedef struct RsmSubnetNode {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * The node's GUID.
   */
  uint64_t guid;
  /**
   * The GUID of the chassis.
   */
  uint64_t system_guid;
  /**
   * 1 adapter, 2 switch, 3 router.
   */
  uint8_t node_type;
  /**
   * Its highest port number.
   */
  uint8_t port_count;
  /**
   * Zero.
   */
  uint8_t reserved[6];
  /**
   * Its description, made safe to print.
   */
  char description[264];
} RsmSubnetNode;

/**
 * A port of the subnet.
 */
typedef struct RsmSubnetPort {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * The port's GUID; on a switch, that of port 0.
   */
  uint64_t guid;
  /**
   * Its node's index.
   */
  uint32_t node;
  /**
   * The index of the node at the other end of its cable, or `RSM_NO_NODE`.
   */
  uint32_t peer_node;
  /**
   * Its base LID; on a switch, that of port 0.
   */
  uint16_t lid;
  /**
   * Its number.
   */
  uint8_t number;
  /**
   * The port number at the other end of its cable.
   */
  uint8_t peer_number;
  /**
   * It answers to 2^LMC LIDs.
   */
  uint8_t lmc;
  /**
   * 1 Down, 2 Init, 3 Armed, 4 Active.
   */
  uint8_t state;
  /**
   * The link's rate, coded as in a PathRecord.
   */
  uint8_t rate;
  /**
   * Zero.
   */
  uint8_t reserved;
  /**
   * Its PortInfo in wire order, with the M_Key zeroed.
   */
  uint8_t port_info[64];
} RsmSubnetPort;

/**
 * The way from one LID to another, along the tables that the switches have confirmed.
 */
typedef struct RsmSubnetPath {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * How many cables it crosses.
   */
  uint32_t hops;
  /**
   * The smallest MTU, coded as in a PathRecord.
   */
  uint8_t mtu;
  /**
   * The slowest rate, coded as in a PathRecord.
   */
  uint8_t rate;
  /**
   * Zero.
   */
  uint8_t reserved[2];
} RsmSubnetPath;

/**
 * One snapshot of the subnet, which does not change while the callback that got it runs.
 *
 * Its calls are for that callback's thread, and never block. Each look-up returns 1 after it has
 * filled in its output, and 0 if there is no such thing. Indexes hold for this snapshot only.
 */
typedef struct RsmSubnet {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * The first argument of the calls.
   */
  const void *context;
  /**
   * How many nodes there are.
   */
  uint32_t (*node_count)(const void *context);
  /**
   * Every node's index is below this. Some indexes below it may be unused.
   */
  uint32_t (*index_limit)(const void *context);
  /**
   * The node at an index.
   */
  uint8_t (*node)(const void *context, uint32_t index, struct RsmSubnetNode *node);
  /**
   * A node's port.
   */
  uint8_t (*port)(const void *context, uint32_t node, uint8_t number, struct RsmSubnetPort *port);
  /**
   * The port that answers to a LID.
   */
  uint8_t (*port_by_lid)(const void *context, uint16_t lid, struct RsmSubnetPort *port);
  /**
   * The port with a GUID.
   */
  uint8_t (*port_by_guid)(const void *context, uint64_t guid, struct RsmSubnetPort *port);
  /**
   * The port by which a switch forwards a LID.
   */
  uint8_t (*forward)(const void *context, uint32_t node, uint16_t lid, uint8_t *number);
  /**
   * The way between two LIDs.
   */
  uint8_t (*path)(const void *context, uint16_t from, uint16_t to, struct RsmSubnetPath *path);
} RsmSubnet;

/**
 * A request for a receiver. It and all that it points to live until `receive` returns.
 */
typedef struct RsmRequest {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * The whole message.
   */
  const uint8_t *mad;
  /**
   * Its length: at least the 24-byte header. 256 bytes can always be read, padded with zeroes.
   */
  size_t len;
  /**
   * The sender.
   */
  const struct RsmAddress *from;
  /**
   * When it arrived, in nanoseconds on a steady clock with an arbitrary start.
   */
  uint64_t time_ns;
  /**
   * The subnet; or NULL where no manager runs.
   */
  const struct RsmSubnet *subnet;
  /**
   * The calls on the port that it came in on; or NULL. `receive`, `set_is_sm` and the calls
   * that bind and unbind belong to the host, and are refused.
   */
  const struct RsmPortCalls *port_calls;
  /**
   * The first argument of those calls.
   */
  void *port;
} RsmRequest;

/**
 * Where a receiver writes its reply. It starts empty, and an empty reply sends nothing.
 *
 * In classes 0x30 to 0x4F, bytes 24 to 35 are the RMPP header, 37 to 39 the request's OUI, and the
 * data begins at 40. Leave the RMPP header zero in a reply of one packet. In a longer one, set the
 * Active flag, which is bit 0 of byte 26; the transport writes the rest.
 */
typedef struct RsmReply {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * The first argument of `resize`.
   */
  void *context;
  /**
   * (The calling thread; never blocks.) Makes the reply `len` bytes long, keeping its start and
   * adding zeroes, and returns those bytes. They live until the next `resize`, or until
   * `receive` returns. Past `RSM_MAX_MESSAGE` it returns NULL and changes nothing.
   */
  uint8_t *(*resize)(void *context, size_t len);
} RsmReply;

/**
 * Answers requests.
 */
typedef struct RsmReceiver {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * The requests that it answers.
   */
  const struct RsmClaim *claims;
  /**
   * How many `claims` there are: 1 to 1,024.
   */
  size_t claim_count;
  /**
   * `RSM_RECEIVER_*`. The host refuses an unknown bit.
   */
  uint64_t flags;
  /**
   * (Several threads at once, but one requester's requests in order; may block unless
   * `RSM_RECEIVER_NEVER_BLOCKS`.) Answers one request. The reply must be a response with the
   * request's class and transaction ID. After a failure the host answers with an error status.
   */
  RsmStatus (*receive)(void *state,
                       const struct RsmRequest *request,
                       const struct RsmReply *reply,
                       struct RsmError *error);
  /**
   * (Any thread, perhaps during `receive`; must not block.) Takes the options again after the
   * host has reloaded its configuration. Optional.
   */
  RsmStatus (*reconfigure)(void *state, const struct RsmOptions *options, struct RsmError *error);
} RsmReceiver;

/**
 * What is cabled to a switch's port.
 */
typedef struct RsmPeer {
  /**
   * A host's port GUID.
   */
  uint64_t guid;
  /**
   * A switch's index in `RsmFabric.switches`.
   */
  uint32_t switch_index;
  /**
   * A host's base LID; 0 if it got none and needs no route.
   */
  uint16_t lid;
  /**
   * A host answers to 2^LMC LIDs.
   */
  uint8_t lmc;
  /**
   * One of `RSM_PEER_*`.
   */
  uint8_t kind;
  /**
   * The port number on a switch.
   */
  uint8_t port;
  /**
   * The link's rate, coded as in a PathRecord.
   */
  uint8_t rate;
  /**
   * Zero.
   */
  uint8_t reserved[6];
} RsmPeer;

/**
 * A switch to route.
 */
typedef struct RsmSwitch {
  /**
   * Its GUID.
   */
  uint64_t guid;
  /**
   * Its name, safe to print.
   */
  const char *name;
  /**
   * What is cabled to each port, by number. Entry 0 is the switch itself, `RSM_PEER_NONE`.
   */
  const struct RsmPeer *ports;
  /**
   * How many `ports` there are, entry 0 included.
   */
  uint32_t port_count;
  /**
   * Its base LID.
   */
  uint16_t lid;
  /**
   * It answers to 2^LMC LIDs.
   */
  uint8_t lmc;
  /**
   * Zero.
   */
  uint8_t reserved;
} RsmSwitch;

/**
 * A fabric to route. It and all that it points to live until `route` returns.
 */
typedef struct RsmFabric {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * The switches, in the order of their GUIDs.
   */
  const struct RsmSwitch *switches;
  /**
   * How many `switches` there are; perhaps none.
   */
  size_t switch_count;
  /**
   * The length of each switch's table: above every LID in use.
   */
  size_t table_len;
  /**
   * What the switches hold now, laid out as the tables to fill in; `RSM_NO_ROUTE` where nothing
   * is known. This field and those after it are there only if `size` covers them.
   */
  const uint8_t *tables_in_use;
  /**
   * `port_flags[s][p]` holds the `RSM_ROUTE_*` flags of port `p` of switch `s`.
   */
  const uint8_t *const *port_flags;
  /**
   * The manager's LID, which every switch must reach; 0 if there is none.
   */
  uint16_t manager_lid;
  /**
   * Zero.
   */
  uint8_t reserved[6];
} RsmFabric;

/**
 * A routing engine, which `-R NAME` chooses.
 */
typedef struct RsmRouter {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * (Any thread, one call at a time; may block.) Fills in `tables`, which starts as all
   * `RSM_NO_ROUTE`: `tables[s * table_len + lid]` is the port by which switch `s` forwards
   * `lid`, and 0 for its own. The host verifies the result before it reaches a switch.
   */
  RsmStatus (*route)(void *state,
                     const struct RsmFabric *fabric,
                     uint8_t *tables,
                     struct RsmError *error);
} RsmRouter;

/**
 * Something that happened. Fields that its kind does not use are zero.
 */
typedef struct RsmEvent {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * The event in one line, safe to print.
   */
  const char *text;
  /**
   * The subnet as it is now, which may be later than the event; or NULL.
   */
  const struct RsmSubnet *subnet;
  /**
   * The node or port concerned.
   */
  uint64_t guid;
  /**
   * The node at a link's other end.
   */
  uint64_t peer_guid;
  /**
   * How many events were dropped.
   */
  uint64_t missed;
  /**
   * One of `RSM_EVENT_*`.
   */
  uint32_t kind;
  /**
   * The LID concerned.
   */
  uint16_t lid;
  /**
   * The number of the port concerned.
   */
  uint8_t port;
  /**
   * The port number at a link's other end.
   */
  uint8_t peer_port;
  /**
   * 0 not active, 1 discovering, 2 standby, 3 master.
   */
  uint8_t role;
  /**
   * Zero.
   */
  uint8_t reserved[7];
  /**
   * A trap's Notice, in wire order.
   */
  uint8_t notice[80];
  /**
   * When it happened, since 1970.
   */
  uint64_t wall_time_ns;
  /**
   * A problem's or note's kind; or else `role`, `sweep`, `trap`, `link`, `port` or `missed`.
   */
  const char *topic;
} RsmEvent;

/**
 * Hears of events.
 */
typedef struct RsmListener {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * (A thread of this listener's own, events in order; may block.) Takes one event, which
   * lives until the call returns.
   */
  RsmStatus (*on_event)(void *state, const struct RsmEvent *event, struct RsmError *error);
} RsmListener;

/**
 * A port, or with port 0 a whole node.
 */
typedef struct RsmPlace {
  /**
   * The node's GUID, or 0 for no place.
   */
  uint64_t guid;
  /**
   * The port's number.
   */
  uint8_t port;
  /**
   * Zero.
   */
  uint8_t reserved[7];
} RsmPlace;

/**
 * Something that a service has found: a problem, or a note.
 */
typedef struct RsmFinding {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * Lower-case letters, digits and `_`. A problem's is one of `RsmService.problem_kinds`.
   */
  const char *kind;
  /**
   * What was found, in one line. The host puts the place before it.
   */
  const char *text;
  /**
   * The next step; or NULL.
   */
  const char *cure;
  /**
   * The port concerned. A problem keeps its start while its kind and place stay.
   */
  struct RsmPlace place;
  /**
   * The other end of its cable.
   */
  struct RsmPlace far_end;
  /**
   * One of `RSM_SEVERITY_*`.
   */
  uint32_t severity;
  /**
   * Zero.
   */
  uint32_t reserved;
} RsmFinding;

/**
 * What the host does for a service. It is lent to one callback, and its calls are for that
 * callback's thread. None blocks but `state_folder`, and none calls the service back.
 */
typedef struct RsmServiceHost {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * The first argument of the calls.
   */
  void *context;
  /**
   * A clock that never runs backwards. In a simulation it is virtual.
   */
  uint64_t time_ns;
  /**
   * The time since 1970.
   */
  uint64_t wall_time_ns;
  /**
   * The newest snapshot, which only a master keeps up to date; NULL where no manager runs.
   */
  const struct RsmSubnet *subnet;
  /**
   * 0 not active or no manager, 1 discovering, 2 standby, 3 master.
   */
  uint8_t role;
  /**
   * Zero.
   */
  uint8_t reserved[7];
  /**
   * Has `on_timer` called once, at least 1 ms from now. It replaces the timer of that number.
   * A service may have 65,536.
   */
  RsmStatus (*set_timer)(void *context, uint64_t timer, uint64_t after_ns, struct RsmError *error);
  /**
   * Forgets a timer, if it is set.
   */
  void (*cancel_timer)(void *context, uint64_t timer);
  /**
   * Sends a request of 24 to 256 bytes, and later calls `on_reply` once with `token`. The host
   * writes the transaction ID, and a LID-routed SMP's M_Key. It sends a Get again if need be,
   * and any other method once, and only while no other manager may be master.
   * `RSM_ERROR_BUSY` means that `RSM_SERVICE_BUDGET` is spent, and `RSM_ERROR_DENIED` an SMP
   * that is no Get.
   */
  RsmStatus (*request)(void *context,
                       uint64_t token,
                       const struct RsmAddress *to,
                       const uint8_t *mad,
                       size_t len,
                       struct RsmError *error);
  /**
   * Replaces all of this service's problems, with up to 4,096. With none, `problems` may be NULL.
   */
  RsmStatus (*set_problems)(void *context,
                            const struct RsmFinding *problems,
                            size_t count,
                            struct RsmError *error);
  /**
   * Publishes an event, which the other services hear as `RSM_EVENT_NOTE`. `RSM_ERROR_BUSY`
   * means that 1,024 wait already.
   */
  RsmStatus (*note)(void *context, const struct RsmFinding *note, struct RsmError *error);
  /**
   * Replaces the cables that this service advises routes to avoid. Each is a switch's port.
   * With none, `cables` may be NULL.
   */
  void (*avoid_cables)(void *context, const struct RsmPlace *cables, size_t count);
  /**
   * The nodes and ports that a name means in rsm's commands. They live until the next call.
   */
  RsmStatus (*select)(void *context,
                      const char *name,
                      const struct RsmPlace **places,
                      size_t *count,
                      struct RsmError *error);
  /**
   * The name by which rsm shows a node, safe to print; NULL if the snapshot lacks it. It lives
   * until the next call.
   */
  const char *(*name_of)(void *context, uint64_t guid);
  /**
   * Makes this service's own folder, and gives its path, which lives until the next call.
   * `RSM_ERROR_NOT_FOUND` means that the host keeps no state.
   */
  RsmStatus (*state_folder)(void *context, const char **path, struct RsmError *error);
} RsmServiceHost;

/**
 * What follows `rsm ctl NAME`.
 */
typedef struct RsmCommand {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * The words.
   */
  const char *const *words;
  /**
   * How many there are.
   */
  size_t count;
  /**
   * 1 if the answer must be one JSON value.
   */
  uint8_t json;
  /**
   * Zero.
   */
  uint8_t reserved[7];
  /**
   * The first argument of `print`.
   */
  void *context;
  /**
   * (The callback's thread; never blocks.) Adds to the answer.
   */
  void (*print)(void *context, const char *text);
} RsmCommand;

/**
 * A page of Prometheus metrics. Its calls are for the callback's thread, and never block. A name
 * that Prometheus would refuse fails this service's part of the page.
 */
typedef struct RsmMetrics {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * The first argument of the calls.
   */
  void *context;
  /**
   * Begins a metric. A name that ends in `_total` is a counter's, and any other a gauge's.
   */
  void (*family)(void *context, const char *name, const char *help);
  /**
   * Adds a series to it. The host escapes the labels' values. With none, `labels` may be NULL.
   */
  void (*sample)(void *context, const struct RsmOption *labels, size_t count, double value);
} RsmMetrics;

/**
 * Works beside the manager. Every callback is optional, may block, and runs on a thread of this
 * service's own, as `create` does. Its arguments live until it returns.
 */
typedef struct RsmService {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * The kinds of problem that it can raise, divided by spaces; or NULL.
   */
  const char *problem_kinds;
  /**
   * The first call after `create`. If either fails, both are tried again at the next reload.
   */
  RsmStatus (*start)(void *state, const struct RsmServiceHost *host, struct RsmError *error);
  /**
   * A timer has run out.
   */
  RsmStatus (*on_timer)(void *state,
                        const struct RsmServiceHost *host,
                        uint64_t timer,
                        struct RsmError *error);
  /**
   * A request has ended. `mad` is NULL if no reply came, and otherwise has at least 256 bytes.
   */
  RsmStatus (*on_reply)(void *state,
                        const struct RsmServiceHost *host,
                        uint64_t token,
                        const uint8_t *mad,
                        size_t len,
                        struct RsmError *error);
  /**
   * Something has happened.
   */
  RsmStatus (*on_event)(void *state,
                        const struct RsmServiceHost *host,
                        const struct RsmEvent *event,
                        struct RsmError *error);
  /**
   * Answers `rsm ctl NAME ...`. `RSM_ERROR_INVALID` means wrong usage.
   */
  RsmStatus (*on_command)(void *state,
                          const struct RsmServiceHost *host,
                          const struct RsmCommand *command,
                          struct RsmError *error);
  /**
   * Writes its metrics.
   */
  RsmStatus (*on_scrape)(void *state,
                         const struct RsmServiceHost *host,
                         const struct RsmMetrics *metrics,
                         struct RsmError *error);
  /**
   * Takes the options after a reload. If it fails, it must keep the old ones.
   */
  RsmStatus (*reconfigure)(void *state,
                           const struct RsmServiceHost *host,
                           const struct RsmOptions *options,
                           struct RsmError *error);
} RsmService;

/**
 * One plugin. It and all that it points to live as long as the process, and never change.
 *
 * A library exports `const RsmPlugin *rsm_plugin_v1(const RsmHost *host, uint32_t index)`. The
 * host calls it with 0, 1, 2 and so on until it returns NULL, and never unloads the library.
 * Exactly one of `transport`, `receiver`, `router`, `listener` and `service` is not NULL.
 *
 * A callback may use 1 MiB of stack. In librsm, one that runs on the caller's thread has what the
 * caller left.
 */
typedef struct RsmPlugin {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * The layout text that the plugin was built with, as pieces of whole lines and then NULL.
   */
  const char *const *layout;
  /**
   * 1 to 64 letters, digits, `-` and `_`. A loaded plugin replaces a built-in one of its name.
   */
  const char *name;
  /**
   * What it does, in one line; or NULL.
   */
  const char *description;
  /**
   * The plugin's own version; or NULL.
   */
  const char *version;
  /**
   * (Any thread; may block.) Makes an instance, and stores what the other callbacks get as
   * `state`. If this is NULL, so is `state`. There may be several instances at once.
   */
  RsmStatus (*create)(const struct RsmOptions *options, void **state, struct RsmError *error);
  /**
   * (Any thread, after every other call has returned; may block.) Frees an instance. Optional.
   */
  void (*destroy)(void *state);
  /**
   * Set in a transport.
   */
  const struct RsmTransport *transport;
  /**
   * Set in a receiver.
   */
  const struct RsmReceiver *receiver;
  /**
   * Set in a routing engine.
   */
  const struct RsmRouter *router;
  /**
   * Set in an event listener.
   */
  const struct RsmListener *listener;
  /**
   * Set in a service.
   */
  const struct RsmService *service;
} RsmPlugin;

/**
 * A message on loan from an engine's pool.
 */
typedef struct RsmWrapper {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * The message, which starts as zeroes. It lives until the loan ends.
   */
  uint8_t *mad;
  /**
   * Its length, as asked for.
   */
  size_t len;
  /**
   * Names the loan. It is refused once the loan has ended.
   */
  uint64_t loan;
} RsmWrapper;

/**
 * Where a message goes, and how long its reply is awaited. Zero is the default for each field.
 */
typedef struct RsmSend {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * A whole address, such as that of the request being answered; or NULL. It replaces `lid`,
   * `qp`, `q_key`, `pkey` and `sl`.
   */
  const struct RsmAddress *address;
  /**
   * The peer's LID; 0 is the permissive one, for a directed route. A 32-bit LID is refused.
   */
  uint32_t lid;
  /**
   * The peer's queue pair. By default 0 for an SMP, and 1 otherwise.
   */
  uint32_t qp;
  /**
   * The peer's Q_Key. By default 0 for an SMP, and 0x80010000 otherwise.
   */
  uint32_t q_key;
  /**
   * `RSM_SEND_*`.
   */
  uint32_t flags;
  /**
   * How long each try waits for the reply; 1,000 ms unless it is above 0.
   */
  int32_t timeout_ms;
  /**
   * How many more tries follow the first.
   */
  uint32_t retries;
  /**
   * The partition. 0 and 0xFFFF are the default one, with whatever membership the port has.
   * Any other key that the port does not hold is `RSM_ERROR_DENIED`.
   */
  uint16_t pkey;
  /**
   * The service level.
   */
  uint8_t sl;
  /**
   * Zero.
   */
  uint8_t reserved[5];
} RsmSend;

/**
 * What became of a message. It and all that it points to live until the callback returns.
 */
typedef struct RsmCompletion {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * The message as it was given to `rsm_engine_send`.
   */
  const uint8_t *request;
  /**
   * Its length.
   */
  size_t request_len;
  /**
   * The whole reply; or NULL if none came or none was expected.
   */
  const uint8_t *reply;
  /**
   * Its length, or 0.
   */
  size_t reply_len;
  /**
   * The reply's sender, or else where the message was sent.
   */
  struct RsmAddress address;
  /**
   * `RSM_OK`, `RSM_ERROR_TIMED_OUT`, or `RSM_ERROR_CLOSED` if the engine is being freed.
   */
  RsmStatus status;
  /**
   * Zero.
   */
  uint32_t reserved;
} RsmCompletion;

/**
 * Takes what became of a message, on the thread that is in `rsm_engine_poll` or
 * `rsm_engine_free`. It may make any call but those two.
 */
typedef void (*RsmCompleted)(void *user, const struct RsmCompletion *completion);

/**
 * Takes a line of the log, without its newline. It is called on any thread, perhaps on several at
 * once, and must not call librsm. `text` lives until it returns.
 */
typedef void (*RsmLogCallback)(void *user, uint32_t level, const char *text);

/**
 * Takes a service's answer, which lives until it returns.
 */
typedef void (*RsmAnswerCallback)(void *user, const char *text);

/**
 * What a running manager says of itself.
 */
typedef struct RsmManagerState {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * Its port's GUID, once that has been read.
   */
  uint64_t guid;
  /**
   * How many sweeps it has made that read every port.
   */
  uint64_t heavy_sweeps;
  /**
   * How many things are wrong in the fabric or on this host. The log names them.
   */
  uint32_t problems;
  /**
   * Its port's LID, once that has one.
   */
  uint16_t lid;
  /**
   * 0 not active, 1 discovering, 2 standby, 3 master.
   */
  uint8_t role;
  /**
   * 1 if it is master, and its last sweep set up every port that it found.
   */
  uint8_t is_up;
} RsmManagerState;

/**
 * What the verifier found. The routes are sound if `unreachable` and `loop_links` are both 0.
 */
typedef struct RsmVerdict {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * Pairs of a host and a LID that it cannot reach, plus switches that cannot reach the manager.
   */
  uint64_t unreachable;
  /**
   * The index of a switch from which the tables fail `fault_lid`, or `RSM_NO_NODE`.
   */
  uint32_t fault_switch;
  /**
   * How many links one credit loop has; 0 if there is none.
   */
  uint32_t loop_links;
  /**
   * The index of a switch on that loop, or `RSM_NO_NODE`.
   */
  uint32_t loop_switch;
  /**
   * The LID that `fault_switch` does not reach.
   */
  uint16_t fault_lid;
  /**
   * The port by which the loop leaves `loop_switch`.
   */
  uint8_t loop_port;
  /**
   * Zero.
   */
  uint8_t reserved;
} RsmVerdict;

/**
 * A directed route.
 */
typedef struct RsmDirectedPath {
  /**
   * The port by which an SMP leaves each node on its way.
   */
  uint8_t ports[63];
  /**
   * How many of `ports` count; 0 for the sender's own port.
   */
  uint8_t hops;
} RsmDirectedPath;

/**
 * The records in a reply from the SA, in wire order. Record n is at `records + n * stride`.
 */
typedef struct RsmTable {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * The first record. It points into the reply.
   */
  const uint8_t *records;
  /**
   * The distance between records, in bytes.
   */
  size_t stride;
  /**
   * How many whole records there are.
   */
  size_t count;
} RsmTable;

/**
 * What the host does for every plugin. It lives as long as the process.
 */
typedef struct RsmHost {
  /**
   * The size of this struct.
   */
  size_t size;
  /**
   * (Any thread; may block briefly.) Writes a line to the host's log. `level` is one of
   * `RSM_LOG_*`, and `source` names the plugin.
   */
  void (*log)(uint32_t level, const char *source, const char *text);
  /**
   * (Any thread; never blocks.) The most detailed level that is logged now, or 0 for none.
   */
  uint32_t (*log_level)(void);
} RsmHost;

/**
 * Success.
 */
#define RSM_OK 0

/**
 * A failure of none of the other kinds.
 */
#define RSM_ERROR_OTHER 1

/**
 * An argument, an option or a MAD is not valid.
 */
#define RSM_ERROR_INVALID 2

/**
 * No such adapter, port, plugin or P_Key.
 */
#define RSM_ERROR_NOT_FOUND 3

/**
 * A library, driver or server that is needed is missing.
 */
#define RSM_ERROR_UNAVAILABLE 4

/**
 * Somebody else holds it: a class and method, IsSM, or a transaction ID.
 */
#define RSM_ERROR_BUSY 5

/**
 * The caller lacks the privilege.
 */
#define RSM_ERROR_DENIED 6

/**
 * The plugin or the device cannot do this.
 */
#define RSM_ERROR_UNSUPPORTED 7

/**
 * No answer came in time.
 */
#define RSM_ERROR_TIMED_OUT 8

/**
 * The port is gone for good, and must be opened again.
 */
#define RSM_ERROR_CLOSED 9

/**
 * The callee panicked. A plugin that returns this is not called again.
 */
#define RSM_ERROR_PANICKED 10

/**
 * From librsm only: nothing arrived within the wait. This is no failure.
 */
#define RSM_NOTHING_YET 64

/**
 * From librsm only: the port, or the peer, refused a message.
 */
#define RSM_ERROR_REJECTED 65

/**
 * From librsm only: the result does not fit the caller's buffer.
 */
#define RSM_ERROR_OVERRUN 66

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Makes a context that holds rsm's built-in plugins.
 */
RsmStatus rsm_context_new(struct RsmContext **context);

/**
 * Frees a context. NULL is ignored, as by every call that frees or closes.
 */
void rsm_context_free(struct RsmContext *context);

/**
 * Loads a plugin library, or each .so file in a folder. One in a folder that cannot be loaded is
 * skipped with a warning. A loaded plugin replaces the built-in one of its name.
 */
RsmStatus rsm_context_load(const struct RsmContext *context, const char *path);

/**
 * Adds a plugin that is linked into the caller, as if it had been loaded.
 */
RsmStatus rsm_context_add(const struct RsmContext *context, const struct RsmPlugin *plugin);

/**
 * Gives a plugin an option, as "NAME.KEY=VALUE". It holds for instances that start later.
 */
RsmStatus rsm_context_set_option(const struct RsmContext *context, const char *option);

/**
 * Starts a transport, such as "sim" or "socket", for the ports that are listed or opened from now
 * on. Without this call they are those of "umad".
 */
RsmStatus rsm_context_use_transport(const struct RsmContext *context, const char *name);

/**
 * How many adapters the system has. They are numbered from 1.
 */
RsmStatus rsm_context_adapter_count(const struct RsmContext *context, uint32_t *count);

/**
 * The number of the adapter with a name, such as "mlx5_0".
 */
RsmStatus rsm_context_adapter_number(const struct RsmContext *context,
                                     const char *name,
                                     uint32_t *adapter);

/**
 * How many ports an adapter has, usable or not; or the whole system, if `adapter` is 0.
 */
RsmStatus rsm_context_port_count(const struct RsmContext *context,
                                 uint32_t adapter,
                                 uint32_t *count);

/**
 * Describes a port without opening it. `number` counts from 1 within the adapter, or within the
 * system if `adapter` is 0. Number 0 is the first InfiniBand port, preferring one with a link.
 */
RsmStatus rsm_context_port(const struct RsmContext *context,
                           uint32_t adapter,
                           uint32_t number,
                           struct RsmPortAttributes *attributes);

/**
 * Starts an engine on a port. Until the engine is freed it alone binds, sends and receives there:
 * the port's own bindings and requests end, and its calls for those are `RSM_ERROR_BUSY`.
 */
RsmStatus rsm_engine_new(const struct RsmPort *port, struct RsmEngine **engine);

/**
 * Completes each message that is still in flight with `RSM_ERROR_CLOSED`, ends every loan, clears
 * IsSM, waits up to a second for receivers that are running, and frees the engine.
 */
void rsm_engine_free(struct RsmEngine *engine);

/**
 * Starts one of the context's receivers, such as "class-port-info", and binds what it claims.
 * A claim that clashes with an earlier one is `RSM_ERROR_BUSY`.
 */
RsmStatus rsm_engine_add_receiver(const struct RsmEngine *engine,
                                  const struct RsmContext *context,
                                  const char *name);

/**
 * As `rsm_port_set_is_sm`, for the engine's port.
 */
RsmStatus rsm_engine_set_is_sm(const struct RsmEngine *engine, uint8_t on);

/**
 * Takes a wrapper from the pool, with room for a message of `len` bytes: 256, unless it uses RMPP.
 * The pool has 16,384, and a request in flight holds two. An empty pool is `RSM_ERROR_BUSY`.
 */
RsmStatus rsm_engine_take(const struct RsmEngine *engine, size_t len, struct RsmWrapper *wrapper);

/**
 * Returns a wrapper that was not sent.
 */
RsmStatus rsm_engine_return(const struct RsmEngine *engine, const struct RsmWrapper *wrapper);

/**
 * Sends a wrapper's message, and does not wait. The engine chooses a request's transaction ID and
 * repeats it; one that the port refuses is logged, and times out. `RSM_OK` ends the loan, and
 * promises exactly one call of `completed`. That and `user` may be NULL.
 */
RsmStatus rsm_engine_send(const struct RsmEngine *engine,
                          const struct RsmSend *how,
                          const struct RsmWrapper *wrapper,
                          RsmCompleted completed,
                          void *user);

/**
 * Runs the engine on this thread until one message is completed, or for `wait_ms`, which gives
 * `RSM_NOTHING_YET`. A negative wait is for ever. Requests reach the receivers, and retries are
 * sent, only during this call.
 */
RsmStatus rsm_engine_poll(const struct RsmEngine *engine, int32_t wait_ms);

/**
 * Makes one `rsm_engine_poll` return `RSM_NOTHING_YET` at once: one that waits now, or else the
 * next that completes nothing. It is not for a signal handler.
 */
RsmStatus rsm_engine_wake(const struct RsmEngine *engine);

/**
 * A descriptor for the caller's own `poll`, `select` or `epoll`. It is readable while
 * `rsm_engine_poll` may have work. Call that with no wait until it returns `RSM_NOTHING_YET`. The
 * descriptor is that of the engine's port: do not read or close it.
 */
RsmStatus rsm_engine_descriptor(const struct RsmEngine *engine, int *descriptor);

/**
 * How many messages are still to be completed, and how many wrappers the caller holds.
 */
RsmStatus rsm_engine_outstanding(const struct RsmEngine *engine,
                                 size_t *messages,
                                 size_t *wrappers);

/**
 * Appends the log to a file from now on, up to `level`: one of `RSM_LOG_*`, or 0 for nothing.
 * The path "stderr" is standard error. Call it again to reopen the file. Until an `rsm_log_to_*`
 * call is made, standard error gets warnings and errors, or what the variable RUST_LOG asks for.
 */
RsmStatus rsm_log_to_file(const char *path, uint32_t level);

/**
 * Sends the log to syslog from now on, under the name and facility that the caller gave `openlog`.
 */
RsmStatus rsm_log_to_syslog(uint32_t level);

/**
 * Gives the log to `callback` from now on. `user` may be NULL. Once a later `rsm_log_to_*` call
 * has returned, the callback is no longer running and is not called again.
 */
RsmStatus rsm_log_to_callback(RsmLogCallback callback, void *user, uint32_t level);

/**
 * Writes a line of the caller's own to the log, with control characters escaped.
 */
RsmStatus rsm_log(uint32_t level, const char *text);

/**
 * Sends a whole message, and does not wait. A request's reply, or its timeout, comes through
 * `rsm_port_receive`: know it by the lower 32 bits of its transaction ID. If those are 0, the
 * library chooses them. Retries are sent while some thread is in a receive or request call.
 * A message that the port refuses is `RSM_ERROR_REJECTED`.
 */
RsmStatus rsm_port_send(const struct RsmPort *port,
                        const struct RsmSend *how,
                        const uint8_t *mad,
                        size_t len);

/**
 * Waits up to `wait_ms` for a message: not at all if it is 0, and for ever if it is negative.
 *
 * - `RSM_OK`: a request or a reply is in `buffer`. A reply's own status may be an error.
 * - `RSM_NOTHING_YET`: nothing arrived in time or before `rsm_port_wake`, and nothing is written.
 * - `RSM_ERROR_TIMED_OUT`: a request from `rsm_port_send` used up its tries, and is in `buffer`.
 * - `RSM_ERROR_REJECTED`: a retry was refused, or a response was not taken. It is in `buffer`.
 * - `RSM_ERROR_OVERRUN`: `buffer` holds only the start of a message of `received->len` bytes.
 *   That stays queued, so receive it with a larger buffer or an allocated one.
 */
RsmStatus rsm_port_receive(const struct RsmPort *port,
                           int32_t wait_ms,
                           uint8_t *buffer,
                           size_t capacity,
                           struct RsmReceived *received);

/**
 * As `rsm_port_receive`, into a buffer of the right size. Whatever the result, `*buffer` is that
 * or NULL; give it to `rsm_mad_free`.
 */
RsmStatus rsm_port_receive_alloc(const struct RsmPort *port,
                                 int32_t wait_ms,
                                 uint8_t **buffer,
                                 struct RsmReceived *received);

/**
 * Sends a request and waits for its own reply, for `timeout_ms` x (`retries` + 1) at most. Other
 * messages stay queued. The results are those of `rsm_port_send` and `rsm_port_receive`.
 * `buffer` may be `mad`.
 */
RsmStatus rsm_port_request(const struct RsmPort *port,
                           const struct RsmSend *how,
                           const uint8_t *mad,
                           size_t len,
                           uint8_t *buffer,
                           size_t capacity,
                           struct RsmReceived *received);

/**
 * As `rsm_port_request`, into a buffer as that of `rsm_port_receive_alloc`.
 */
RsmStatus rsm_port_request_alloc(const struct RsmPort *port,
                                 const struct RsmSend *how,
                                 const uint8_t *mad,
                                 size_t len,
                                 uint8_t **buffer,
                                 struct RsmReceived *received);

/**
 * Frees the buffer of an `_alloc` call.
 */
void rsm_mad_free(uint8_t *buffer);

/**
 * Makes one `rsm_port_receive` return `RSM_NOTHING_YET` at once: one that waits now, or else the
 * next that finds nothing. It is not for a signal handler.
 */
RsmStatus rsm_port_wake(const struct RsmPort *port);

/**
 * A descriptor for the caller's own `poll`, `select` or `epoll`. It is readable while
 * `rsm_port_receive` may have work: a message, a retry or a timeout. Call that with no wait until
 * it returns `RSM_NOTHING_YET`. The descriptor is the port's: do not read or close it.
 */
RsmStatus rsm_port_descriptor(const struct RsmPort *port, int *descriptor);

/**
 * Makes a manager that is not yet running, with the context's transport and plugins as they are
 * now. Like the `rsm` program it reads OpenSM's files in /etc/opensm and keeps LIDs in
 * OSM_CACHE_DIR, but on a simulated fabric it touches no file that was not named.
 */
RsmStatus rsm_manager_new(const struct RsmContext *context, struct RsmManager **manager);

/**
 * Stops a manager if it runs, and frees it.
 */
void rsm_manager_free(struct RsmManager *manager);

/**
 * Sets an option by its name in opensm.conf, such as "guid", "routing_engine" or "NAME.KEY".
 * It overrides the file, from the next start or reload on.
 */
RsmStatus rsm_manager_set(const struct RsmManager *manager, const char *name, const char *value);

/**
 * Names the opensm.conf that the next start or reload reads.
 */
RsmStatus rsm_manager_set_file(const struct RsmManager *manager, const char *path);

/**
 * Names the folder for guid2lid and guid2mkey, from the next start on. With "" none is kept.
 */
RsmStatus rsm_manager_set_state_folder(const struct RsmManager *manager, const char *path);

/**
 * Reads the files, takes the port, and returns while the first sweep runs. The context's listeners,
 * routing engines, services and loaded receivers start with it, as do those of `plugin` lines. A
 * fault in a file reads "FILE:LINE: ...".
 */
RsmStatus rsm_manager_start(const struct RsmManager *manager);

/**
 * Hands over to a standby if there is one, and closes the port. The fabric keeps running, and the
 * manager can be started again. If it had ended by itself, the result is the cause.
 */
RsmStatus rsm_manager_stop(const struct RsmManager *manager);

/**
 * Reads the files again, applies them and the options set since, and sweeps. If they are refused,
 * the last good ones stay. An option that needs a restart is named in the log.
 */
RsmStatus rsm_manager_reload(const struct RsmManager *manager);

/**
 * Asks for a sweep that reads every port, and does not wait for it.
 */
RsmStatus rsm_manager_sweep(const struct RsmManager *manager);

/**
 * Gives a service a command, such as "counters show leaf0", as `rsm ctl` does. White space divides
 * the words. It waits up to 30 s, and on success calls `callback` once with the answer, which is
 * JSON if `json` is 1. A service must not call it for itself.
 */
RsmStatus rsm_manager_ask_service(const struct RsmManager *manager,
                                  const char *command,
                                  uint8_t json,
                                  RsmAnswerCallback callback,
                                  void *user);

/**
 * The manager's role and health. `RSM_ERROR_CLOSED` means that it does not run.
 */
RsmStatus rsm_manager_state(const struct RsmManager *manager, struct RsmManagerState *state);

/**
 * Waits until `RsmManagerState.is_up`, which a standby never is. After `wait_ms`, unless that is
 * negative, the result is `RSM_ERROR_TIMED_OUT`.
 */
RsmStatus rsm_manager_wait_up(const struct RsmManager *manager, int32_t wait_ms);

/**
 * Reads the P_Key table again. The calls that take or give a P_Key use a copy, made at the first
 * of them, so call this after a manager may have changed the table.
 */
RsmStatus rsm_port_refresh_pkeys(const struct RsmPort *port);

/**
 * Copies the P_Key table, and stores its length. If that is above `capacity`, the result is
 * `RSM_ERROR_OVERRUN`, and only `count` is written.
 */
RsmStatus rsm_port_pkeys(const struct RsmPort *port,
                         uint16_t *pkeys,
                         size_t capacity,
                         size_t *count);

/**
 * Where a P_Key is in the table. 0xFFFF and 0x7FFF match only themselves; another key also matches
 * the same partition with the other membership.
 */
RsmStatus rsm_port_find_pkey(const struct RsmPort *port, uint16_t pkey, uint16_t *index);

/**
 * The P_Key with which to manage `lid`, which is `hops` directed hops away: 0xFFFF if the port
 * holds it, or else 0x7FFF for the port itself. Anything else is `RSM_ERROR_DENIED`.
 */
RsmStatus rsm_port_management_pkey(const struct RsmPort *port,
                                   uint32_t lid,
                                   uint8_t hops,
                                   uint16_t *pkey);

/**
 * Opens a port by name: "mlx5_0:1", "mlx5_0" for an adapter's first usable port, a GUID such as
 * "0x2c90300001234", a number within the system, or "" for the first usable port of all.
 */
RsmStatus rsm_port_open(const struct RsmContext *context, const char *name, struct RsmPort **port);

/**
 * Opens the port with a GUID.
 */
RsmStatus rsm_port_open_by_guid(const struct RsmContext *context,
                                uint64_t guid,
                                struct RsmPort **port);

/**
 * Opens the port that `rsm_context_port` describes for the same numbers.
 */
RsmStatus rsm_port_open_by_number(const struct RsmContext *context,
                                  uint32_t adapter,
                                  uint32_t number,
                                  struct RsmPort **port);

/**
 * Closes a port, which gives up its bindings and IsSM. An engine keeps it open until it is freed.
 */
void rsm_port_close(struct RsmPort *port);

/**
 * The port as it is now: its LID, LMC, state and node type, the SM's LID and SL, the issm path.
 */
RsmStatus rsm_port_attributes(const struct RsmPort *port, struct RsmPortAttributes *attributes);

/**
 * Binds a class and version, replacing an earlier binding. The port then takes the requests in
 * `binding->methods` and those of `roles`, a set of `RSM_ROLE_*`. A class that is only sent needs
 * no call: it is bound at its first use, with RMPP if it has that.
 */
RsmStatus rsm_port_bind(const struct RsmPort *port,
                        const struct RsmBinding *binding,
                        uint32_t roles);

/**
 * Undoes `rsm_port_bind`.
 */
RsmStatus rsm_port_unbind(const struct RsmPort *port, uint8_t mgmt_class, uint8_t class_version);

/**
 * Sets IsSM if `on` is not 0, and else clears it. Bind SMInfo's classes first: other managers ask
 * at once. `RSM_ERROR_BUSY` means that another manager runs on this port.
 */
RsmStatus rsm_port_set_is_sm(const struct RsmPort *port, uint8_t on);

/**
 * Registers a receiver of the caller's own with the dispatcher, and binds what it claims. `name`
 * is as a plugin's. The table and its claims are copied. `state` may be NULL; `receive` gets it
 * until the engine is freed. A receiver may call the engine unless it has
 * `RSM_RECEIVER_NEVER_BLOCKS`.
 */
RsmStatus rsm_engine_register(const struct RsmEngine *engine,
                              const char *name,
                              const struct RsmReceiver *receiver,
                              void *state);

/**
 * Fills in `tables` as a router plugin does, with sound routes on one lane. `engines` is a list of
 * built-in engines as for `-R`, or "" for the default. Here the switches may stand in any order,
 * and `tables_in_use`, `port_flags` and the names may be NULL. Tables in use are kept if they are
 * sound or need little repair, and may be `tables` itself.
 */
RsmStatus rsm_route(const struct RsmFabric *fabric, const char *engines, uint8_t *tables);

/**
 * Judges `tables`, laid out as for `rsm_route`, with all traffic on one lane. Unsound routes are
 * no failure of the call: read the verdict.
 */
RsmStatus rsm_verify(const struct RsmFabric *fabric,
                     const uint8_t *tables,
                     struct RsmVerdict *verdict);

/**
 * Sends `count` SMPs, which lie 256 bytes apart in `mads`, and waits for them all. Each is a Get or
 * a Set; LID-routed ones go where `how` says. It keeps as many in flight as the fabric takes: 4 to
 * a device and 64 in all, and fewer after a loss. So they may land in any order.
 *
 * A reply replaces its request, and `results[n]` is `RSM_OK`, `RSM_ERROR_REJECTED` if the reply's
 * status is not 0, or `RSM_ERROR_TIMED_OUT`. After a timeout, that device's other SMPs time out
 * unsent. The call returns the first result that is not `RSM_OK`, with both arrays written.
 */
RsmStatus rsm_port_request_all(const struct RsmPort *port,
                               const struct RsmSend *how,
                               uint8_t *mads,
                               size_t count,
                               RsmStatus *results);

/**
 * Discovers the fabric with directed Gets, as rsm does, and changes nothing. `how` gives the
 * timeout and the retries, and `m_key` is the key to show, or 0. The result is for
 * `rsm_snapshot_free`, and has no forwarding tables. `left_out` counts the cables whose far device
 * is silent, tells untruths or has another's GUID; each is named in a warning.
 */
RsmStatus rsm_port_discover(const struct RsmPort *port,
                            const struct RsmSend *how,
                            uint64_t m_key,
                            const struct RsmSubnet **snapshot,
                            size_t *left_out);

/**
 * The subnet's nodes, ports, links and paths as they are now: a master's has what is set up, and
 * a standby's what it last found. It never waits for a sweep. The snapshot does not change, any
 * thread may read it, and it lives until `rsm_snapshot_free`, even if the manager does not.
 */
RsmStatus rsm_manager_snapshot(const struct RsmManager *manager, const struct RsmSubnet **snapshot);

/**
 * The directed route to a node's port, from the port that the snapshot was taken through. It takes
 * the snapshots that `rsm_snapshot_free` does.
 */
RsmStatus rsm_snapshot_directed_path(const struct RsmSubnet *snapshot,
                                     uint32_t node,
                                     uint8_t number,
                                     struct RsmDirectedPath *path);

/**
 * Frees what `rsm_manager_snapshot` or `rsm_port_discover` gave, and no other `RsmSubnet`.
 */
void rsm_snapshot_free(const struct RsmSubnet *snapshot);

/**
 * Why this thread's last call that did not return `RSM_OK` did not; empty if there was none.
 * The text lives until this thread's next call into librsm.
 */
const char *rsm_last_error(void);

/**
 * The library's release, such as "1.2.3". The text lives as long as the process.
 */
const char *rsm_version(void);

/**
 * The library's `RSM_VERSION_LEVEL`. A program works with any library at its header's level or above.
 */
uint32_t rsm_version_level(void);

/**
 * Finds the records in a reply from the SA: those of a table, or the one that answers a Get, Set
 * or Delete. The status "no records" gives a count of 0, and any other is `RSM_ERROR_REJECTED`.
 */
RsmStatus rsm_table_read(const uint8_t *mad, size_t len, struct RsmTable *table);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

/**
 * The one symbol that a plugin library exports; see `RsmPlugin`.
 */
#ifdef __cplusplus
extern "C"
#endif
#ifdef __GNUC__
__attribute__((visibility("default")))
#endif
const RsmPlugin *rsm_plugin_v1(const RsmHost *host, uint32_t index);

/**
 * The layout text, for `RsmPlugin.layout`: `static const char *const layout[] = RSM_LAYOUT;`
 */
#define RSM_LAYOUT { \
  "RsmAddress.gid: [u8; 16]", \
  "RsmAddress.qp: u32", \
  "RsmAddress.q_key: u32", \
  "RsmAddress.flow_label: u32", \
  "RsmAddress.lid: u16", \
  "RsmAddress.pkey_index: u16", \
  "RsmAddress.sl: u8", \
  "RsmAddress.path_bits: u8", \
  "RsmAddress.has_pkey_index: u8", \
  "RsmAddress.has_grh: u8", \
  "RsmAddress.gid_index: u8", \
  "RsmAddress.hop_limit: u8", \
  "RsmAddress.traffic_class: u8", \
  "RsmAddress.reserved: [u8; 9]", \
  "RsmBinding.size: usize", \
  "RsmBinding.methods: [u64; 2]", \
  "RsmBinding.oui: u32", \
  "RsmBinding.mgmt_class: u8", \
  "RsmBinding.class_version: u8", \
  "RsmBinding.flags: u16", \
  "RsmClaim.methods: [u64; 2]", \
  "RsmClaim.oui: u32", \
  "RsmClaim.attribute: u16", \
  "RsmClaim.mgmt_class: u8", \
  "RsmClaim.class_version: u8", \
  "RsmClaim.flags: u64", \
  "RsmCommand.size: usize", \
  "RsmCommand.words: *const *const u8", \
  "RsmCommand.count: usize", \
  "RsmCommand.json: u8", \
  "RsmCommand.reserved: [u8; 7]", \
  "RsmCommand.context: *mut c_void", \
  "RsmCommand.print: fn(*mut c_void, *const u8)", \
  "RsmError.message: [u8; 1024]", \
  "RsmEvent.size: usize", \
  "RsmEvent.text: *const u8", \
  "RsmEvent.subnet: *const RsmSubnet", \
  "RsmEvent.guid: u64", \
  "RsmEvent.peer_guid: u64", \
  "RsmEvent.missed: u64", \
  "RsmEvent.kind: u32", \
  "RsmEvent.lid: u16", \
  "RsmEvent.port: u8", \
  "RsmEvent.peer_port: u8", \
  "RsmEvent.role: u8", \
  "RsmEvent.reserved: [u8; 7]", \
  "RsmEvent.notice: [u8; 80]", \
  "RsmEvent.wall_time_ns: u64", \
  "RsmEvent.topic: *const u8", \
  "RsmFabric.size: usize", \
  "RsmFabric.switches: *const RsmSwitch", \
  "RsmFabric.switch_count: usize", \
  "RsmFabric.table_len: usize", \
  "RsmFabric.tables_in_use: *const u8", \
  "RsmFabric.port_flags: *const *const u8", \
  "RsmFabric.manager_lid: u16", \
  "RsmFabric.reserved: [u8; 6]", \
  "RsmFinding.size: usize", \
  "RsmFinding.kind: *const u8", \
  "RsmFinding.text: *const u8", \
  "RsmFinding.cure: *const u8", \
  "RsmFinding.place: RsmPlace", \
  "RsmFinding.far_end: RsmPlace", \
  "RsmFinding.severity: u32", \
  "RsmFinding.reserved: u32", \
  "RsmHost.size: usize", \
  "RsmHost.log: fn(u32, *const u8, *const u8)", \
  "RsmHost.log_level: fn() -> u32", \
  "RsmListener.size: usize", \
  "RsmListener.on_event: fn(*mut c_void, *const RsmEvent, *mut RsmError) -> i32", \
  "RsmMetrics.size: usize", \
  "RsmMetrics.context: *mut c_void", \
  "RsmMetrics.family: fn(*mut c_void, *const u8, *const u8)", \
  "RsmMetrics.sample: fn(*mut c_void, *const RsmOption, usize, f64)", \
  "RsmOption.key: *const u8", \
  "RsmOption.value: *const u8", \
  "RsmOptions.size: usize", \
  "RsmOptions.context: *const c_void", \
  "RsmOptions.get: fn(*const c_void, *const u8) -> *const u8", \
  "RsmOptions.items: *const RsmOption", \
  "RsmOptions.count: usize", \
  "RsmOptions.transports: *const *const RsmPlugin", \
  "RsmOptions.transport_count: usize", \
  "RsmPeer.guid: u64", \
  "RsmPeer.switch_index: u32", \
  "RsmPeer.lid: u16", \
  "RsmPeer.lmc: u8", \
  "RsmPeer.kind: u8", \
  "RsmPeer.port: u8", \
  "RsmPeer.rate: u8", \
  "RsmPeer.reserved: [u8; 6]", \
  "RsmPlace.guid: u64", \
  "RsmPlace.port: u8", \
  "RsmPlace.reserved: [u8; 7]", \
  "RsmPlugin.size: usize", \
  "RsmPlugin.layout: *const *const u8", \
  "RsmPlugin.name: *const u8", \
  "RsmPlugin.description: *const u8", \
  "RsmPlugin.version: *const u8", \
  "RsmPlugin.create: fn(*const RsmOptions, *mut *mut c_void, *mut RsmError) -> i32", \
  "RsmPlugin.destroy: fn(*mut c_void)", \
  "RsmPlugin.transport: *const RsmTransport", \
  "RsmPlugin.receiver: *const RsmReceiver", \
  "RsmPlugin.router: *const RsmRouter", \
  "RsmPlugin.listener: *const RsmListener", \
  "RsmPlugin.service: *const RsmService", \
  "RsmPortAttributes.size: usize", \
  "RsmPortAttributes.node_guid: u64", \
  "RsmPortAttributes.port_guid: u64", \
  "RsmPortAttributes.gid_prefix: u64", \
  "RsmPortAttributes.adapter_index: u32", \
  "RsmPortAttributes.capability_mask: u32", \
  "RsmPortAttributes.lid: u16", \
  "RsmPortAttributes.sm_lid: u16", \
  "RsmPortAttributes.number: u8", \
  "RsmPortAttributes.node_type: u8", \
  "RsmPortAttributes.link_layer: u8", \
  "RsmPortAttributes.state: u8", \
  "RsmPortAttributes.physical_state: u8", \
  "RsmPortAttributes.lmc: u8", \
  "RsmPortAttributes.sm_sl: u8", \
  "RsmPortAttributes.rate: u8", \
  "RsmPortAttributes.reserved: [u8; 4]", \
  "RsmPortAttributes.adapter: [u8; 64]", \
  "RsmPortAttributes.issm_path: [u8; 256]", \
  "RsmPortCalls.size: usize", \
  "RsmPortCalls.attributes: fn(*mut c_void, *mut RsmPortAttributes, *mut RsmError) -> i32", \
  "RsmPortCalls.pkeys: fn(*mut c_void, *mut u16, usize, *mut usize, *mut RsmError) -> i32", \
  "RsmPortCalls.bind: fn(*mut c_void, *const RsmBinding, *mut RsmError) -> i32", \
  "RsmPortCalls.unbind: fn(*mut c_void, u8, u8, *mut RsmError) -> i32", \
  "RsmPortCalls.set_is_sm: fn(*mut c_void, u8, *mut RsmError) -> i32", \
  "RsmPortCalls.send: fn(*mut c_void, *const RsmAddress, *const u8, usize, u64, *mut RsmError) -> i32", \
  "RsmPortCalls.receive: fn(*mut c_void, *mut u8, usize, u64, *mut RsmReceived, *mut RsmError) -> i32", \
  "RsmPortCalls.read_device: fn(*mut c_void, u16, u32, *mut u8, *mut RsmError) -> i32", \
  "RsmPortCalls.write_device: fn(*mut c_void, u16, u32, *const u8, *mut RsmError) -> i32", \
  "RsmPortCalls.wake: fn(*mut c_void, *mut RsmError) -> i32", \
  "RsmPortCalls.bind_beside: fn(*mut c_void, *const RsmBinding, *mut RsmError) -> i32", \
  "RsmPortSink.size: usize", \
  "RsmPortSink.context: *mut c_void", \
  "RsmPortSink.found: fn(*mut c_void, *const RsmPortAttributes)", \
  "RsmReceived.size: usize", \
  "RsmReceived.len: usize", \
  "RsmReceived.address: RsmAddress", \
  "RsmReceived.kind: u32", \
  "RsmReceived.reserved: u32", \
  "RsmReceiver.size: usize", \
  "RsmReceiver.claims: *const RsmClaim", \
  "RsmReceiver.claim_count: usize", \
  "RsmReceiver.flags: u64", \
  "RsmReceiver.receive: fn(*mut c_void, *const RsmRequest, *const RsmReply, *mut RsmError) -> i32", \
  "RsmReceiver.reconfigure: fn(*mut c_void, *const RsmOptions, *mut RsmError) -> i32", \
  "RsmReply.size: usize", \
  "RsmReply.context: *mut c_void", \
  "RsmReply.resize: fn(*mut c_void, usize) -> *mut u8", \
  "RsmRequest.size: usize", \
  "RsmRequest.mad: *const u8", \
  "RsmRequest.len: usize", \
  "RsmRequest.from: *const RsmAddress", \
  "RsmRequest.time_ns: u64", \
  "RsmRequest.subnet: *const RsmSubnet", \
  "RsmRequest.port_calls: *const RsmPortCalls", \
  "RsmRequest.port: *mut c_void", \
  "RsmRouter.size: usize", \
  "RsmRouter.route: fn(*mut c_void, *const RsmFabric, *mut u8, *mut RsmError) -> i32", \
  "RsmService.size: usize", \
  "RsmService.problem_kinds: *const u8", \
  "RsmService.start: fn(*mut c_void, *const RsmServiceHost, *mut RsmError) -> i32", \
  "RsmService.on_timer: fn(*mut c_void, *const RsmServiceHost, u64, *mut RsmError) -> i32", \
  "RsmService.on_reply: fn(*mut c_void, *const RsmServiceHost, u64, *const u8, usize, *mut RsmError) -> i32", \
  "RsmService.on_event: fn(*mut c_void, *const RsmServiceHost, *const RsmEvent, *mut RsmError) -> i32", \
  "RsmService.on_command: fn(*mut c_void, *const RsmServiceHost, *const RsmCommand, *mut RsmError) -> i32", \
  "RsmService.on_scrape: fn(*mut c_void, *const RsmServiceHost, *const RsmMetrics, *mut RsmError) -> i32", \
  "RsmService.reconfigure: fn(*mut c_void, *const RsmServiceHost, *const RsmOptions, *mut RsmError) -> i32", \
  "RsmServiceHost.size: usize", \
  "RsmServiceHost.context: *mut c_void", \
  "RsmServiceHost.time_ns: u64", \
  "RsmServiceHost.wall_time_ns: u64", \
  "RsmServiceHost.subnet: *const RsmSubnet", \
  "RsmServiceHost.role: u8", \
  "RsmServiceHost.reserved: [u8; 7]", \
  "RsmServiceHost.set_timer: fn(*mut c_void, u64, u64, *mut RsmError) -> i32", \
  "RsmServiceHost.cancel_timer: fn(*mut c_void, u64)", \
  "RsmServiceHost.request: fn(*mut c_void, u64, *const RsmAddress, *const u8, usize, *mut RsmError) -> i32", \
  "RsmServiceHost.set_problems: fn(*mut c_void, *const RsmFinding, usize, *mut RsmError) -> i32", \
  "RsmServiceHost.note: fn(*mut c_void, *const RsmFinding, *mut RsmError) -> i32", \
  "RsmServiceHost.avoid_cables: fn(*mut c_void, *const RsmPlace, usize)", \
  "RsmServiceHost.select: fn(*mut c_void, *const u8, *mut *const RsmPlace, *mut usize, *mut RsmError) -> i32", \
  "RsmServiceHost.name_of: fn(*mut c_void, u64) -> *const u8", \
  "RsmServiceHost.state_folder: fn(*mut c_void, *mut *const u8, *mut RsmError) -> i32", \
  "RsmSubnet.size: usize", \
  "RsmSubnet.context: *const c_void", \
  "RsmSubnet.node_count: fn(*const c_void) -> u32", \
  "RsmSubnet.index_limit: fn(*const c_void) -> u32", \
  "RsmSubnet.node: fn(*const c_void, u32, *mut RsmSubnetNode) -> u8", \
  "RsmSubnet.port: fn(*const c_void, u32, u8, *mut RsmSubnetPort) -> u8", \
  "RsmSubnet.port_by_lid: fn(*const c_void, u16, *mut RsmSubnetPort) -> u8", \
  "RsmSubnet.port_by_guid: fn(*const c_void, u64, *mut RsmSubnetPort) -> u8", \
  "RsmSubnet.forward: fn(*const c_void, u32, u16, *mut u8) -> u8", \
  "RsmSubnet.path: fn(*const c_void, u16, u16, *mut RsmSubnetPath) -> u8", \
  "RsmSubnetNode.size: usize", \
  "RsmSubnetNode.guid: u64", \
  "RsmSubnetNode.system_guid: u64", \
  "RsmSubnetNode.node_type: u8", \
  "RsmSubnetNode.port_count: u8", \
  "RsmSubnetNode.reserved: [u8; 6]", \
  "RsmSubnetNode.description: [u8; 264]", \
  "RsmSubnetPath.size: usize", \
  "RsmSubnetPath.hops: u32", \
  "RsmSubnetPath.mtu: u8", \
  "RsmSubnetPath.rate: u8", \
  "RsmSubnetPath.reserved: [u8; 2]", \
  "RsmSubnetPort.size: usize", \
  "RsmSubnetPort.guid: u64", \
  "RsmSubnetPort.node: u32", \
  "RsmSubnetPort.peer_node: u32", \
  "RsmSubnetPort.lid: u16", \
  "RsmSubnetPort.number: u8", \
  "RsmSubnetPort.peer_number: u8", \
  "RsmSubnetPort.lmc: u8", \
  "RsmSubnetPort.state: u8", \
  "RsmSubnetPort.rate: u8", \
  "RsmSubnetPort.reserved: u8", \
  "RsmSubnetPort.port_info: [u8; 64]", \
  "RsmSwitch.guid: u64", \
  "RsmSwitch.name: *const u8", \
  "RsmSwitch.ports: *const RsmPeer", \
  "RsmSwitch.port_count: u32", \
  "RsmSwitch.lid: u16", \
  "RsmSwitch.lmc: u8", \
  "RsmSwitch.reserved: u8", \
  "RsmTransport.size: usize", \
  "RsmTransport.ports: fn(*mut c_void, *const RsmPortSink, *mut RsmError) -> i32", \
  "RsmTransport.open: fn(*mut c_void, *const RsmPortAttributes, *mut *mut c_void, *mut RsmError) -> i32", \
  "RsmTransport.close: fn(*mut c_void)", \
  "RsmTransport.port_calls: *const RsmPortCalls", \
  NULL }

#endif /* RSM_H */
