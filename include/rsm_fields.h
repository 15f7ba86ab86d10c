/*
 * The codes and fields of InfiniBand's management datagrams. It needs no library.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * For each field F of an attribute or header A:
 * - rsm_A_F(a) reads it and rsm_A_set_F(a, value) writes it, in host byte order. `a` points to
 *   RSM_A_SIZE bytes in wire order, aligned or not. Bits of `value` that do not fit are dropped.
 * - If it is wider than 64 bits, rsm_A_F(a) points to its RSM_A_F_SIZE bytes instead.
 * - If A is a record of the SA's, RSM_A_BY_F is its part of a component mask.
 * The entries of a table have rsm_A(a, index) and rsm_A_set(a, index, value). Indexes wrap.
 */

/* Generated from the Rust sources by `RSM_REGENERATE=1 cargo test -p rsm-wire`. */

#ifndef RSM_FIELDS_H
#define RSM_FIELDS_H

#include <stdint.h>

/* `width` bits, of which the first is bit `first` of `bytes`, counted from the top of byte 0. */
static inline uint64_t rsm_bits(const void *bytes, unsigned first, unsigned width)
{
    uint64_t value = 0;
    while (width > 0) {
        unsigned room = 8 - first % 8, count = width < room ? width : room;
        unsigned byte = ((const uint8_t *)bytes)[first / 8];
        value = value << count | (byte >> (room - count) & ((1u << count) - 1));
        first += count;
        width -= count;
    }
    return value;
}

static inline void rsm_set_bits(void *bytes, unsigned first, unsigned width, uint64_t value)
{
    while (width > 0) {
        unsigned room = 8 - first % 8, count = width < room ? width : room;
        unsigned mask = ((1u << count) - 1) << (room - count);
        unsigned part = (unsigned)(value >> (width - count)) << (room - count);
        uint8_t *byte = (uint8_t *)bytes + first / 8;
        *byte = (uint8_t)((*byte & ~mask) | (part & mask));
        first += count;
        width -= count;
    }
}

/* Like strchr, it drops the `const`, so that one function serves readers and writers. */
static inline uint8_t *rsm_bytes_at(const void *bytes, unsigned offset)
{
    return (uint8_t *)(uintptr_t)bytes + offset;
}

#define RSM_CLASS_SUBNET_LID_ROUTED 0x1u
#define RSM_CLASS_SUBNET_ADMINISTRATION 0x3u
#define RSM_CLASS_PERFORMANCE 0x4u
#define RSM_CLASS_BASEBOARD 0x5u
#define RSM_CLASS_DEVICE_MANAGEMENT 0x6u
#define RSM_CLASS_COMMUNICATION 0x7u
#define RSM_CLASS_SNMP 0x8u
#define RSM_CLASS_SUBNET_DIRECTED 0x81u

#define RSM_METHOD_GET 0x1u
#define RSM_METHOD_SET 0x2u
#define RSM_METHOD_SEND 0x3u
#define RSM_METHOD_TRAP 0x5u
#define RSM_METHOD_REPORT 0x6u
#define RSM_METHOD_TRAP_REPRESS 0x7u
#define RSM_METHOD_GET_TABLE 0x12u
#define RSM_METHOD_GET_TRACE_TABLE 0x13u
#define RSM_METHOD_GET_MULTI 0x14u
#define RSM_METHOD_DELETE 0x15u
#define RSM_METHOD_GET_RESPONSE 0x81u
#define RSM_METHOD_REPORT_RESPONSE 0x86u
#define RSM_METHOD_GET_TABLE_RESPONSE 0x92u
#define RSM_METHOD_GET_MULTI_RESPONSE 0x94u
#define RSM_METHOD_DELETE_RESPONSE 0x95u

#define RSM_MAD_STATUS_SUCCESS 0x0u
#define RSM_MAD_STATUS_BUSY 0x1u
#define RSM_MAD_STATUS_REDIRECT 0x2u
#define RSM_MAD_STATUS_BAD_VERSION 0x4u
#define RSM_MAD_STATUS_BAD_METHOD 0x8u
#define RSM_MAD_STATUS_BAD_ATTRIBUTE 0xcu
#define RSM_MAD_STATUS_INVALID_VALUE 0x1cu
#define RSM_MAD_STATUS_NO_RESOURCES 0x100u
#define RSM_MAD_STATUS_REQUEST_INVALID 0x200u
#define RSM_MAD_STATUS_NO_RECORDS 0x300u
#define RSM_MAD_STATUS_TOO_MANY_RECORDS 0x400u
#define RSM_MAD_STATUS_INVALID_GID 0x500u
#define RSM_MAD_STATUS_INSUFFICIENT_COMPONENTS 0x600u
#define RSM_MAD_STATUS_DENIED 0x700u

#define RSM_ATTR_CLASS_PORT_INFO 0x1u
#define RSM_ATTR_NOTICE 0x2u
#define RSM_ATTR_INFORM_INFO 0x3u
#define RSM_ATTR_NODE_DESCRIPTION 0x10u
#define RSM_ATTR_NODE_INFO 0x11u
#define RSM_ATTR_SWITCH_INFO 0x12u
#define RSM_ATTR_GUID_INFO 0x14u
#define RSM_ATTR_PORT_INFO 0x15u
#define RSM_ATTR_PKEY_TABLE 0x16u
#define RSM_ATTR_SL_TO_VL_TABLE 0x17u
#define RSM_ATTR_VL_ARBITRATION_TABLE 0x18u
#define RSM_ATTR_LINEAR_FORWARDING_TABLE 0x19u
#define RSM_ATTR_RANDOM_FORWARDING_TABLE 0x1au
#define RSM_ATTR_MULTICAST_FORWARDING_TABLE 0x1bu
#define RSM_ATTR_SM_INFO 0x20u
#define RSM_ATTR_VENDOR_DIAG 0x30u
#define RSM_ATTR_LED_INFO 0x31u
#define RSM_ATTR_NODE_RECORD 0x11u
#define RSM_ATTR_PORT_INFO_RECORD 0x12u
#define RSM_ATTR_SL_TO_VL_RECORD 0x13u
#define RSM_ATTR_SWITCH_INFO_RECORD 0x14u
#define RSM_ATTR_LINEAR_FORWARDING_RECORD 0x15u
#define RSM_ATTR_RANDOM_FORWARDING_RECORD 0x16u
#define RSM_ATTR_MULTICAST_FORWARDING_RECORD 0x17u
#define RSM_ATTR_SM_INFO_RECORD 0x18u
#define RSM_ATTR_LINK_RECORD 0x20u
#define RSM_ATTR_GUID_INFO_RECORD 0x30u
#define RSM_ATTR_SERVICE_RECORD 0x31u
#define RSM_ATTR_PKEY_TABLE_RECORD 0x33u
#define RSM_ATTR_PATH_RECORD 0x35u
#define RSM_ATTR_VL_ARBITRATION_RECORD 0x36u
#define RSM_ATTR_MC_MEMBER_RECORD 0x38u
#define RSM_ATTR_TRACE_RECORD 0x39u
#define RSM_ATTR_MULTI_PATH_RECORD 0x3au
#define RSM_ATTR_SERVICE_ASSOCIATION_RECORD 0x3bu
#define RSM_ATTR_INFORM_INFO_RECORD 0xf3u
#define RSM_ATTR_CM_REQ 0x10u
#define RSM_ATTR_CM_MRA 0x11u
#define RSM_ATTR_CM_REJ 0x12u
#define RSM_ATTR_CM_REP 0x13u
#define RSM_ATTR_CM_RTU 0x14u
#define RSM_ATTR_CM_DREQ 0x15u
#define RSM_ATTR_CM_DREP 0x16u
#define RSM_ATTR_CM_SIDR_REQ 0x17u
#define RSM_ATTR_CM_SIDR_REP 0x18u
#define RSM_ATTR_CM_LAP 0x19u
#define RSM_ATTR_CM_APR 0x1au
#define RSM_ATTR_CM_SAP 0x1bu
#define RSM_ATTR_CM_SPR 0x1cu

#define RSM_RMPP_TYPE_NONE 0x0u
#define RSM_RMPP_TYPE_DATA 0x1u
#define RSM_RMPP_TYPE_ACK 0x2u
#define RSM_RMPP_TYPE_STOP 0x3u
#define RSM_RMPP_TYPE_ABORT 0x4u

#define RSM_NODE_TYPE_ADAPTER 0x1u
#define RSM_NODE_TYPE_SWITCH 0x2u
#define RSM_NODE_TYPE_ROUTER 0x3u

#define RSM_PORT_STATE_NO_CHANGE 0x0u
#define RSM_PORT_STATE_DOWN 0x1u
#define RSM_PORT_STATE_INIT 0x2u
#define RSM_PORT_STATE_ARMED 0x3u
#define RSM_PORT_STATE_ACTIVE 0x4u

#define RSM_PHYSICAL_STATE_NO_CHANGE 0x0u
#define RSM_PHYSICAL_STATE_SLEEP 0x1u
#define RSM_PHYSICAL_STATE_POLLING 0x2u
#define RSM_PHYSICAL_STATE_DISABLED 0x3u
#define RSM_PHYSICAL_STATE_TRAINING 0x4u
#define RSM_PHYSICAL_STATE_LINK_UP 0x5u
#define RSM_PHYSICAL_STATE_RECOVERY 0x6u
#define RSM_PHYSICAL_STATE_PHY_TEST 0x7u

#define RSM_MTU_B256 0x1u
#define RSM_MTU_B512 0x2u
#define RSM_MTU_B1024 0x3u
#define RSM_MTU_B2048 0x4u
#define RSM_MTU_B4096 0x5u

#define RSM_LANES_NO_CHANGE 0x0u
#define RSM_LANES_ONE 0x1u
#define RSM_LANES_TWO 0x2u
#define RSM_LANES_FOUR 0x3u
#define RSM_LANES_EIGHT 0x4u
#define RSM_LANES_FIFTEEN 0x5u

#define RSM_WIDTH_X1 0x1u
#define RSM_WIDTH_X4 0x2u
#define RSM_WIDTH_X8 0x4u
#define RSM_WIDTH_X12 0x8u
#define RSM_WIDTH_X2 0x10u

#define RSM_SM_STATE_NOT_ACTIVE 0x0u
#define RSM_SM_STATE_DISCOVERING 0x1u
#define RSM_SM_STATE_STANDBY 0x2u
#define RSM_SM_STATE_MASTER 0x3u

#define RSM_TRAP_GID_IN_SERVICE 0x40u
#define RSM_TRAP_GID_OUT_OF_SERVICE 0x41u
#define RSM_TRAP_GROUP_CREATED 0x42u
#define RSM_TRAP_GROUP_DELETED 0x43u
#define RSM_TRAP_LINK_STATE_CHANGE 0x80u
#define RSM_TRAP_LINK_INTEGRITY 0x81u
#define RSM_TRAP_BUFFER_OVERRUN 0x82u
#define RSM_TRAP_FLOW_CONTROL_WATCHDOG 0x83u
#define RSM_TRAP_LOCAL_CHANGE 0x90u
#define RSM_TRAP_SYSTEM_GUID_CHANGE 0x91u
#define RSM_TRAP_BAD_M_KEY 0x100u
#define RSM_TRAP_BAD_P_KEY 0x101u
#define RSM_TRAP_BAD_Q_KEY 0x102u
#define RSM_TRAP_BAD_P_KEY_AT_SWITCH 0x103u

#define RSM_SELECTOR_GREATER 0x0u
#define RSM_SELECTOR_LESS 0x1u
#define RSM_SELECTOR_EXACTLY 0x2u
#define RSM_SELECTOR_BEST 0x3u

#define RSM_CM_SERVICE_RELIABLE_CONNECTED 0x0u
#define RSM_CM_SERVICE_UNRELIABLE_CONNECTED 0x1u
#define RSM_CM_SERVICE_RELIABLE_DATAGRAM 0x2u

#define RSM_CM_ANSWERED_REQUEST 0x0u
#define RSM_CM_ANSWERED_REPLY 0x1u
#define RSM_CM_ANSWERED_OTHER 0x2u

#define RSM_CM_REJECT_NO_QP 0x1u
#define RSM_CM_REJECT_NO_EEC 0x2u
#define RSM_CM_REJECT_NO_RESOURCES 0x3u
#define RSM_CM_REJECT_TIMEOUT 0x4u
#define RSM_CM_REJECT_UNSUPPORTED 0x5u
#define RSM_CM_REJECT_INVALID_ID 0x6u
#define RSM_CM_REJECT_INVALID_INSTANCE 0x7u
#define RSM_CM_REJECT_INVALID_SERVICE_ID 0x8u
#define RSM_CM_REJECT_INVALID_TRANSPORT 0x9u
#define RSM_CM_REJECT_STALE_CONNECTION 0xau
#define RSM_CM_REJECT_PORT_AND_CM_REDIRECT 0x18u
#define RSM_CM_REJECT_PORT_REDIRECT 0x19u
#define RSM_CM_REJECT_INVALID_MTU 0x1au
#define RSM_CM_REJECT_CONSUMER 0x1cu

#define RSM_CM_SIDR_STATUS_SUCCESS 0x0u
#define RSM_CM_SIDR_STATUS_UNSUPPORTED 0x1u
#define RSM_CM_SIDR_STATUS_REJECTED 0x2u
#define RSM_CM_SIDR_STATUS_NO_QP 0x3u
#define RSM_CM_SIDR_STATUS_REDIRECT 0x4u
#define RSM_CM_SIDR_STATUS_UNSUPPORTED_VERSION 0x5u

#define RSM_ATTR_PORT_INFO_EXTENDED 0x33u
#define RSM_ATTR_PORT_COUNTERS 0x12u
#define RSM_ATTR_PORT_COUNTERS_EXTENDED 0x1du

#define RSM_RATE_2500_MBPS 0x2u
#define RSM_RATE_10000_MBPS 0x3u
#define RSM_RATE_30000_MBPS 0x4u
#define RSM_RATE_5000_MBPS 0x5u
#define RSM_RATE_20000_MBPS 0x6u
#define RSM_RATE_40000_MBPS 0x7u
#define RSM_RATE_60000_MBPS 0x8u
#define RSM_RATE_80000_MBPS 0x9u
#define RSM_RATE_120000_MBPS 0xau
#define RSM_RATE_14000_MBPS 0xbu
#define RSM_RATE_56000_MBPS 0xcu
#define RSM_RATE_112000_MBPS 0xdu
#define RSM_RATE_168000_MBPS 0xeu
#define RSM_RATE_25000_MBPS 0xfu
#define RSM_RATE_100000_MBPS 0x10u
#define RSM_RATE_200000_MBPS 0x11u
#define RSM_RATE_300000_MBPS 0x12u
#define RSM_RATE_28000_MBPS 0x13u
#define RSM_RATE_50000_MBPS 0x14u
#define RSM_RATE_400000_MBPS 0x15u
#define RSM_RATE_600000_MBPS 0x16u
#define RSM_RATE_800000_MBPS 0x17u
#define RSM_RATE_1200000_MBPS 0x18u

#define RSM_CAP_IS_SM 0x2u
#define RSM_CAP_NOTICE 0x4u
#define RSM_CAP_TRAP 0x8u
#define RSM_CAP_SL_MAPPING 0x40u
#define RSM_CAP_SM_DISABLED 0x400u
#define RSM_CAP_SYSTEM_IMAGE_GUID 0x800u
#define RSM_CAP_EXTENDED_SPEEDS 0x4000u
#define RSM_CAP_MASK_2 0x8000u
#define RSM_CAP_CAPABILITY_NOTICE 0x400000u
#define RSM_CAP_CLIENT_REREGISTER 0x2000000u
#define RSM_CAP_MULTICAST_FDB_TOP 0x40000000u

#define RSM_CAP2_PORT_INFO_EXTENDED 0x2u
#define RSM_CAP2_WIDTH_2X 0x10u
#define RSM_CAP2_HDR 0x20u
#define RSM_CAP2_NDR 0x400u
#define RSM_CAP2_EXTENDED_SPEEDS_2 0x800u
#define RSM_CAP2_XDR 0x1000u

#define RSM_SM_ORDER_HANDOVER 0x1u
#define RSM_SM_ORDER_ACKNOWLEDGE 0x2u
#define RSM_SM_ORDER_DISABLE 0x3u
#define RSM_SM_ORDER_STANDBY 0x4u
#define RSM_SM_ORDER_DISCOVER 0x5u

#define RSM_LID_LAST_UNICAST 0xbfffu
#define RSM_LID_FIRST_MULTICAST 0xc000u
#define RSM_LID_PERMISSIVE 0xffffu
#define RSM_DEFAULT_PKEY 0xffffu
#define RSM_DEFAULT_PREFIX UINT64_C(0xfe80000000000000)
#define RSM_MAD_HEADER_SIZE 24
#define RSM_MOST_HOPS 63
#define RSM_SMP_VERSION 1
#define RSM_SA_VERSION 2
#define RSM_PERF_DATA_OFFSET 64

/* Mad */
#define RSM_MAD_SIZE 256
static inline uint8_t rsm_mad_base_version(const void *a) { return (uint8_t)rsm_bits(a, 0, 8); }
static inline void rsm_mad_set_base_version(void *a, uint8_t value) { rsm_set_bits(a, 0, 8, value); }
static inline uint8_t rsm_mad_class(const void *a) { return (uint8_t)rsm_bits(a, 8, 8); }
static inline void rsm_mad_set_class(void *a, uint8_t value) { rsm_set_bits(a, 8, 8, value); }
static inline uint8_t rsm_mad_class_version(const void *a) { return (uint8_t)rsm_bits(a, 16, 8); }
static inline void rsm_mad_set_class_version(void *a, uint8_t value) { rsm_set_bits(a, 16, 8, value); }
static inline uint8_t rsm_mad_method(const void *a) { return (uint8_t)rsm_bits(a, 24, 8); }
static inline void rsm_mad_set_method(void *a, uint8_t value) { rsm_set_bits(a, 24, 8, value); }
static inline uint16_t rsm_mad_status(const void *a) { return (uint16_t)rsm_bits(a, 32, 16); }
static inline void rsm_mad_set_status(void *a, uint16_t value) { rsm_set_bits(a, 32, 16, value); }
static inline uint16_t rsm_mad_class_specific(const void *a) { return (uint16_t)rsm_bits(a, 48, 16); }
static inline void rsm_mad_set_class_specific(void *a, uint16_t value) { rsm_set_bits(a, 48, 16, value); }
static inline uint64_t rsm_mad_transaction_id(const void *a) { return (uint64_t)rsm_bits(a, 64, 64); }
static inline void rsm_mad_set_transaction_id(void *a, uint64_t value) { rsm_set_bits(a, 64, 64, value); }
static inline uint16_t rsm_mad_attribute(const void *a) { return (uint16_t)rsm_bits(a, 128, 16); }
static inline void rsm_mad_set_attribute(void *a, uint16_t value) { rsm_set_bits(a, 128, 16, value); }
static inline uint32_t rsm_mad_modifier(const void *a) { return (uint32_t)rsm_bits(a, 160, 32); }
static inline void rsm_mad_set_modifier(void *a, uint32_t value) { rsm_set_bits(a, 160, 32, value); }

/* Smp */
#define RSM_SMP_SIZE 256
static inline uint8_t rsm_smp_returning(const void *a) { return (uint8_t)rsm_bits(a, 32, 1); }
static inline void rsm_smp_set_returning(void *a, uint8_t value) { rsm_set_bits(a, 32, 1, value); }
static inline uint16_t rsm_smp_status(const void *a) { return (uint16_t)rsm_bits(a, 33, 15); }
static inline void rsm_smp_set_status(void *a, uint16_t value) { rsm_set_bits(a, 33, 15, value); }
static inline uint8_t rsm_smp_hop_pointer(const void *a) { return (uint8_t)rsm_bits(a, 48, 8); }
static inline void rsm_smp_set_hop_pointer(void *a, uint8_t value) { rsm_set_bits(a, 48, 8, value); }
static inline uint8_t rsm_smp_hop_count(const void *a) { return (uint8_t)rsm_bits(a, 56, 8); }
static inline void rsm_smp_set_hop_count(void *a, uint8_t value) { rsm_set_bits(a, 56, 8, value); }
static inline uint64_t rsm_smp_m_key(const void *a) { return (uint64_t)rsm_bits(a, 192, 64); }
static inline void rsm_smp_set_m_key(void *a, uint64_t value) { rsm_set_bits(a, 192, 64, value); }
static inline uint16_t rsm_smp_dr_slid(const void *a) { return (uint16_t)rsm_bits(a, 256, 16); }
static inline void rsm_smp_set_dr_slid(void *a, uint16_t value) { rsm_set_bits(a, 256, 16, value); }
static inline uint16_t rsm_smp_dr_dlid(const void *a) { return (uint16_t)rsm_bits(a, 272, 16); }
static inline void rsm_smp_set_dr_dlid(void *a, uint16_t value) { rsm_set_bits(a, 272, 16, value); }
#define RSM_SMP_DATA_SIZE 64
static inline uint8_t *rsm_smp_data(const void *a) { return rsm_bytes_at(a, 64); }
#define RSM_SMP_INITIAL_PATH_SIZE 64
static inline uint8_t *rsm_smp_initial_path(const void *a) { return rsm_bytes_at(a, 128); }
#define RSM_SMP_RETURN_PATH_SIZE 64
static inline uint8_t *rsm_smp_return_path(const void *a) { return rsm_bytes_at(a, 192); }

/* RmppHeader */
#define RSM_RMPP_SIZE 36
static inline uint8_t rsm_rmpp_version(const void *a) { return (uint8_t)rsm_bits(a, 192, 8); }
static inline void rsm_rmpp_set_version(void *a, uint8_t value) { rsm_set_bits(a, 192, 8, value); }
static inline uint8_t rsm_rmpp_type(const void *a) { return (uint8_t)rsm_bits(a, 200, 8); }
static inline void rsm_rmpp_set_type(void *a, uint8_t value) { rsm_set_bits(a, 200, 8, value); }
static inline uint8_t rsm_rmpp_response_time(const void *a) { return (uint8_t)rsm_bits(a, 208, 5); }
static inline void rsm_rmpp_set_response_time(void *a, uint8_t value) { rsm_set_bits(a, 208, 5, value); }
static inline uint8_t rsm_rmpp_last(const void *a) { return (uint8_t)rsm_bits(a, 213, 1); }
static inline void rsm_rmpp_set_last(void *a, uint8_t value) { rsm_set_bits(a, 213, 1, value); }
static inline uint8_t rsm_rmpp_first(const void *a) { return (uint8_t)rsm_bits(a, 214, 1); }
static inline void rsm_rmpp_set_first(void *a, uint8_t value) { rsm_set_bits(a, 214, 1, value); }
static inline uint8_t rsm_rmpp_active(const void *a) { return (uint8_t)rsm_bits(a, 215, 1); }
static inline void rsm_rmpp_set_active(void *a, uint8_t value) { rsm_set_bits(a, 215, 1, value); }
static inline uint8_t rsm_rmpp_status(const void *a) { return (uint8_t)rsm_bits(a, 216, 8); }
static inline void rsm_rmpp_set_status(void *a, uint8_t value) { rsm_set_bits(a, 216, 8, value); }
static inline uint32_t rsm_rmpp_segment(const void *a) { return (uint32_t)rsm_bits(a, 224, 32); }
static inline void rsm_rmpp_set_segment(void *a, uint32_t value) { rsm_set_bits(a, 224, 32, value); }
static inline uint32_t rsm_rmpp_length_or_window(const void *a) { return (uint32_t)rsm_bits(a, 256, 32); }
static inline void rsm_rmpp_set_length_or_window(void *a, uint32_t value) { rsm_set_bits(a, 256, 32, value); }

/* SaHeader */
#define RSM_SA_SIZE 56
static inline uint8_t rsm_sa_rmpp_version(const void *a) { return (uint8_t)rsm_bits(a, 192, 8); }
static inline void rsm_sa_set_rmpp_version(void *a, uint8_t value) { rsm_set_bits(a, 192, 8, value); }
static inline uint8_t rsm_sa_rmpp_type(const void *a) { return (uint8_t)rsm_bits(a, 200, 8); }
static inline void rsm_sa_set_rmpp_type(void *a, uint8_t value) { rsm_set_bits(a, 200, 8, value); }
static inline uint8_t rsm_sa_rmpp_active(const void *a) { return (uint8_t)rsm_bits(a, 215, 1); }
static inline void rsm_sa_set_rmpp_active(void *a, uint8_t value) { rsm_set_bits(a, 215, 1, value); }
static inline uint64_t rsm_sa_sm_key(const void *a) { return (uint64_t)rsm_bits(a, 288, 64); }
static inline void rsm_sa_set_sm_key(void *a, uint64_t value) { rsm_set_bits(a, 288, 64, value); }
static inline uint16_t rsm_sa_attribute_offset(const void *a) { return (uint16_t)rsm_bits(a, 352, 16); }
static inline void rsm_sa_set_attribute_offset(void *a, uint16_t value) { rsm_set_bits(a, 352, 16, value); }
static inline uint64_t rsm_sa_component_mask(const void *a) { return (uint64_t)rsm_bits(a, 384, 64); }
static inline void rsm_sa_set_component_mask(void *a, uint64_t value) { rsm_set_bits(a, 384, 64, value); }

/* CounterMad */
#define RSM_PERF_SIZE 256
static inline uint8_t rsm_perf_port(const void *a) { return (uint8_t)rsm_bits(a, 520, 8); }
static inline void rsm_perf_set_port(void *a, uint8_t value) { rsm_set_bits(a, 520, 8, value); }

/* ClassPortInfo */
#define RSM_CLASS_PORT_INFO_SIZE 72
static inline uint8_t rsm_class_port_info_base_version(const void *a) { return (uint8_t)rsm_bits(a, 0, 8); }
static inline void rsm_class_port_info_set_base_version(void *a, uint8_t value) { rsm_set_bits(a, 0, 8, value); }
static inline uint8_t rsm_class_port_info_class_version(const void *a) { return (uint8_t)rsm_bits(a, 8, 8); }
static inline void rsm_class_port_info_set_class_version(void *a, uint8_t value) { rsm_set_bits(a, 8, 8, value); }
static inline uint16_t rsm_class_port_info_capability_mask(const void *a) { return (uint16_t)rsm_bits(a, 16, 16); }
static inline void rsm_class_port_info_set_capability_mask(void *a, uint16_t value) { rsm_set_bits(a, 16, 16, value); }
static inline uint32_t rsm_class_port_info_capability_mask2(const void *a) { return (uint32_t)rsm_bits(a, 32, 27); }
static inline void rsm_class_port_info_set_capability_mask2(void *a, uint32_t value) { rsm_set_bits(a, 32, 27, value); }
static inline uint8_t rsm_class_port_info_response_time(const void *a) { return (uint8_t)rsm_bits(a, 59, 5); }
static inline void rsm_class_port_info_set_response_time(void *a, uint8_t value) { rsm_set_bits(a, 59, 5, value); }
#define RSM_CLASS_PORT_INFO_REDIRECT_GID_SIZE 16
static inline uint8_t *rsm_class_port_info_redirect_gid(const void *a) { return rsm_bytes_at(a, 8); }
static inline uint8_t rsm_class_port_info_redirect_traffic_class(const void *a) { return (uint8_t)rsm_bits(a, 192, 8); }
static inline void rsm_class_port_info_set_redirect_traffic_class(void *a, uint8_t value) { rsm_set_bits(a, 192, 8, value); }
static inline uint8_t rsm_class_port_info_redirect_sl(const void *a) { return (uint8_t)rsm_bits(a, 200, 4); }
static inline void rsm_class_port_info_set_redirect_sl(void *a, uint8_t value) { rsm_set_bits(a, 200, 4, value); }
static inline uint32_t rsm_class_port_info_redirect_flow_label(const void *a) { return (uint32_t)rsm_bits(a, 204, 20); }
static inline void rsm_class_port_info_set_redirect_flow_label(void *a, uint32_t value) { rsm_set_bits(a, 204, 20, value); }
static inline uint16_t rsm_class_port_info_redirect_lid(const void *a) { return (uint16_t)rsm_bits(a, 224, 16); }
static inline void rsm_class_port_info_set_redirect_lid(void *a, uint16_t value) { rsm_set_bits(a, 224, 16, value); }
static inline uint16_t rsm_class_port_info_redirect_pkey(const void *a) { return (uint16_t)rsm_bits(a, 240, 16); }
static inline void rsm_class_port_info_set_redirect_pkey(void *a, uint16_t value) { rsm_set_bits(a, 240, 16, value); }
static inline uint32_t rsm_class_port_info_redirect_qp(const void *a) { return (uint32_t)rsm_bits(a, 264, 24); }
static inline void rsm_class_port_info_set_redirect_qp(void *a, uint32_t value) { rsm_set_bits(a, 264, 24, value); }
static inline uint32_t rsm_class_port_info_redirect_q_key(const void *a) { return (uint32_t)rsm_bits(a, 288, 32); }
static inline void rsm_class_port_info_set_redirect_q_key(void *a, uint32_t value) { rsm_set_bits(a, 288, 32, value); }
#define RSM_CLASS_PORT_INFO_TRAP_GID_SIZE 16
static inline uint8_t *rsm_class_port_info_trap_gid(const void *a) { return rsm_bytes_at(a, 40); }
static inline uint8_t rsm_class_port_info_trap_traffic_class(const void *a) { return (uint8_t)rsm_bits(a, 448, 8); }
static inline void rsm_class_port_info_set_trap_traffic_class(void *a, uint8_t value) { rsm_set_bits(a, 448, 8, value); }
static inline uint8_t rsm_class_port_info_trap_sl(const void *a) { return (uint8_t)rsm_bits(a, 456, 4); }
static inline void rsm_class_port_info_set_trap_sl(void *a, uint8_t value) { rsm_set_bits(a, 456, 4, value); }
static inline uint32_t rsm_class_port_info_trap_flow_label(const void *a) { return (uint32_t)rsm_bits(a, 460, 20); }
static inline void rsm_class_port_info_set_trap_flow_label(void *a, uint32_t value) { rsm_set_bits(a, 460, 20, value); }
static inline uint16_t rsm_class_port_info_trap_lid(const void *a) { return (uint16_t)rsm_bits(a, 480, 16); }
static inline void rsm_class_port_info_set_trap_lid(void *a, uint16_t value) { rsm_set_bits(a, 480, 16, value); }
static inline uint16_t rsm_class_port_info_trap_pkey(const void *a) { return (uint16_t)rsm_bits(a, 496, 16); }
static inline void rsm_class_port_info_set_trap_pkey(void *a, uint16_t value) { rsm_set_bits(a, 496, 16, value); }
static inline uint8_t rsm_class_port_info_trap_hop_limit(const void *a) { return (uint8_t)rsm_bits(a, 512, 8); }
static inline void rsm_class_port_info_set_trap_hop_limit(void *a, uint8_t value) { rsm_set_bits(a, 512, 8, value); }
static inline uint32_t rsm_class_port_info_trap_qp(const void *a) { return (uint32_t)rsm_bits(a, 520, 24); }
static inline void rsm_class_port_info_set_trap_qp(void *a, uint32_t value) { rsm_set_bits(a, 520, 24, value); }
static inline uint32_t rsm_class_port_info_trap_q_key(const void *a) { return (uint32_t)rsm_bits(a, 544, 32); }
static inline void rsm_class_port_info_set_trap_q_key(void *a, uint32_t value) { rsm_set_bits(a, 544, 32, value); }

/* Notice */
#define RSM_NOTICE_SIZE 80
static inline uint8_t rsm_notice_is_generic(const void *a) { return (uint8_t)rsm_bits(a, 0, 1); }
static inline void rsm_notice_set_is_generic(void *a, uint8_t value) { rsm_set_bits(a, 0, 1, value); }
static inline uint8_t rsm_notice_kind(const void *a) { return (uint8_t)rsm_bits(a, 1, 7); }
static inline void rsm_notice_set_kind(void *a, uint8_t value) { rsm_set_bits(a, 1, 7, value); }
static inline uint32_t rsm_notice_producer(const void *a) { return (uint32_t)rsm_bits(a, 8, 24); }
static inline void rsm_notice_set_producer(void *a, uint32_t value) { rsm_set_bits(a, 8, 24, value); }
static inline uint16_t rsm_notice_trap(const void *a) { return (uint16_t)rsm_bits(a, 32, 16); }
static inline void rsm_notice_set_trap(void *a, uint16_t value) { rsm_set_bits(a, 32, 16, value); }
static inline uint16_t rsm_notice_issuer_lid(const void *a) { return (uint16_t)rsm_bits(a, 48, 16); }
static inline void rsm_notice_set_issuer_lid(void *a, uint16_t value) { rsm_set_bits(a, 48, 16, value); }
static inline uint8_t rsm_notice_toggle(const void *a) { return (uint8_t)rsm_bits(a, 64, 1); }
static inline void rsm_notice_set_toggle(void *a, uint8_t value) { rsm_set_bits(a, 64, 1, value); }
static inline uint16_t rsm_notice_count(const void *a) { return (uint16_t)rsm_bits(a, 65, 15); }
static inline void rsm_notice_set_count(void *a, uint16_t value) { rsm_set_bits(a, 65, 15, value); }
#define RSM_NOTICE_DETAILS_SIZE 54
static inline uint8_t *rsm_notice_details(const void *a) { return rsm_bytes_at(a, 10); }
#define RSM_NOTICE_ISSUER_GID_SIZE 16
static inline uint8_t *rsm_notice_issuer_gid(const void *a) { return rsm_bytes_at(a, 64); }

/* NodeInfo */
#define RSM_NODE_INFO_SIZE 40
static inline uint8_t rsm_node_info_base_version(const void *a) { return (uint8_t)rsm_bits(a, 0, 8); }
static inline void rsm_node_info_set_base_version(void *a, uint8_t value) { rsm_set_bits(a, 0, 8, value); }
static inline uint8_t rsm_node_info_class_version(const void *a) { return (uint8_t)rsm_bits(a, 8, 8); }
static inline void rsm_node_info_set_class_version(void *a, uint8_t value) { rsm_set_bits(a, 8, 8, value); }
static inline uint8_t rsm_node_info_node_type(const void *a) { return (uint8_t)rsm_bits(a, 16, 8); }
static inline void rsm_node_info_set_node_type(void *a, uint8_t value) { rsm_set_bits(a, 16, 8, value); }
static inline uint8_t rsm_node_info_port_count(const void *a) { return (uint8_t)rsm_bits(a, 24, 8); }
static inline void rsm_node_info_set_port_count(void *a, uint8_t value) { rsm_set_bits(a, 24, 8, value); }
static inline uint64_t rsm_node_info_system_guid(const void *a) { return (uint64_t)rsm_bits(a, 32, 64); }
static inline void rsm_node_info_set_system_guid(void *a, uint64_t value) { rsm_set_bits(a, 32, 64, value); }
static inline uint64_t rsm_node_info_node_guid(const void *a) { return (uint64_t)rsm_bits(a, 96, 64); }
static inline void rsm_node_info_set_node_guid(void *a, uint64_t value) { rsm_set_bits(a, 96, 64, value); }
static inline uint64_t rsm_node_info_port_guid(const void *a) { return (uint64_t)rsm_bits(a, 160, 64); }
static inline void rsm_node_info_set_port_guid(void *a, uint64_t value) { rsm_set_bits(a, 160, 64, value); }
static inline uint16_t rsm_node_info_partition_cap(const void *a) { return (uint16_t)rsm_bits(a, 224, 16); }
static inline void rsm_node_info_set_partition_cap(void *a, uint16_t value) { rsm_set_bits(a, 224, 16, value); }
static inline uint16_t rsm_node_info_device_id(const void *a) { return (uint16_t)rsm_bits(a, 240, 16); }
static inline void rsm_node_info_set_device_id(void *a, uint16_t value) { rsm_set_bits(a, 240, 16, value); }
static inline uint32_t rsm_node_info_revision(const void *a) { return (uint32_t)rsm_bits(a, 256, 32); }
static inline void rsm_node_info_set_revision(void *a, uint32_t value) { rsm_set_bits(a, 256, 32, value); }
static inline uint8_t rsm_node_info_local_port(const void *a) { return (uint8_t)rsm_bits(a, 288, 8); }
static inline void rsm_node_info_set_local_port(void *a, uint8_t value) { rsm_set_bits(a, 288, 8, value); }
static inline uint32_t rsm_node_info_vendor_id(const void *a) { return (uint32_t)rsm_bits(a, 296, 24); }
static inline void rsm_node_info_set_vendor_id(void *a, uint32_t value) { rsm_set_bits(a, 296, 24, value); }

/* SwitchInfo */
#define RSM_SWITCH_INFO_SIZE 20
static inline uint16_t rsm_switch_info_linear_fdb_cap(const void *a) { return (uint16_t)rsm_bits(a, 0, 16); }
static inline void rsm_switch_info_set_linear_fdb_cap(void *a, uint16_t value) { rsm_set_bits(a, 0, 16, value); }
static inline uint16_t rsm_switch_info_random_fdb_cap(const void *a) { return (uint16_t)rsm_bits(a, 16, 16); }
static inline void rsm_switch_info_set_random_fdb_cap(void *a, uint16_t value) { rsm_set_bits(a, 16, 16, value); }
static inline uint16_t rsm_switch_info_multicast_fdb_cap(const void *a) { return (uint16_t)rsm_bits(a, 32, 16); }
static inline void rsm_switch_info_set_multicast_fdb_cap(void *a, uint16_t value) { rsm_set_bits(a, 32, 16, value); }
static inline uint16_t rsm_switch_info_linear_fdb_top(const void *a) { return (uint16_t)rsm_bits(a, 48, 16); }
static inline void rsm_switch_info_set_linear_fdb_top(void *a, uint16_t value) { rsm_set_bits(a, 48, 16, value); }
static inline uint8_t rsm_switch_info_default_port(const void *a) { return (uint8_t)rsm_bits(a, 64, 8); }
static inline void rsm_switch_info_set_default_port(void *a, uint8_t value) { rsm_set_bits(a, 64, 8, value); }
static inline uint8_t rsm_switch_info_default_multicast_primary_port(const void *a) { return (uint8_t)rsm_bits(a, 72, 8); }
static inline void rsm_switch_info_set_default_multicast_primary_port(void *a, uint8_t value) { rsm_set_bits(a, 72, 8, value); }
static inline uint8_t rsm_switch_info_default_multicast_not_primary_port(const void *a) { return (uint8_t)rsm_bits(a, 80, 8); }
static inline void rsm_switch_info_set_default_multicast_not_primary_port(void *a, uint8_t value) { rsm_set_bits(a, 80, 8, value); }
static inline uint8_t rsm_switch_info_life_time(const void *a) { return (uint8_t)rsm_bits(a, 88, 5); }
static inline void rsm_switch_info_set_life_time(void *a, uint8_t value) { rsm_set_bits(a, 88, 5, value); }
static inline uint8_t rsm_switch_info_port_state_change(const void *a) { return (uint8_t)rsm_bits(a, 93, 1); }
static inline void rsm_switch_info_set_port_state_change(void *a, uint8_t value) { rsm_set_bits(a, 93, 1, value); }
static inline uint8_t rsm_switch_info_optimized_sl_to_vl(const void *a) { return (uint8_t)rsm_bits(a, 94, 2); }
static inline void rsm_switch_info_set_optimized_sl_to_vl(void *a, uint8_t value) { rsm_set_bits(a, 94, 2, value); }
static inline uint16_t rsm_switch_info_lids_per_port(const void *a) { return (uint16_t)rsm_bits(a, 96, 16); }
static inline void rsm_switch_info_set_lids_per_port(void *a, uint16_t value) { rsm_set_bits(a, 96, 16, value); }
static inline uint16_t rsm_switch_info_partition_enforcement_cap(const void *a) { return (uint16_t)rsm_bits(a, 112, 16); }
static inline void rsm_switch_info_set_partition_enforcement_cap(void *a, uint16_t value) { rsm_set_bits(a, 112, 16, value); }
static inline uint8_t rsm_switch_info_inbound_enforcement_cap(const void *a) { return (uint8_t)rsm_bits(a, 128, 1); }
static inline void rsm_switch_info_set_inbound_enforcement_cap(void *a, uint8_t value) { rsm_set_bits(a, 128, 1, value); }
static inline uint8_t rsm_switch_info_outbound_enforcement_cap(const void *a) { return (uint8_t)rsm_bits(a, 129, 1); }
static inline void rsm_switch_info_set_outbound_enforcement_cap(void *a, uint8_t value) { rsm_set_bits(a, 129, 1, value); }
static inline uint8_t rsm_switch_info_filter_raw_inbound_cap(const void *a) { return (uint8_t)rsm_bits(a, 130, 1); }
static inline void rsm_switch_info_set_filter_raw_inbound_cap(void *a, uint8_t value) { rsm_set_bits(a, 130, 1, value); }
static inline uint8_t rsm_switch_info_filter_raw_outbound_cap(const void *a) { return (uint8_t)rsm_bits(a, 131, 1); }
static inline void rsm_switch_info_set_filter_raw_outbound_cap(void *a, uint8_t value) { rsm_set_bits(a, 131, 1, value); }
static inline uint8_t rsm_switch_info_enhanced_port0(const void *a) { return (uint8_t)rsm_bits(a, 132, 1); }
static inline void rsm_switch_info_set_enhanced_port0(void *a, uint8_t value) { rsm_set_bits(a, 132, 1, value); }
static inline uint16_t rsm_switch_info_multicast_fdb_top(const void *a) { return (uint16_t)rsm_bits(a, 144, 16); }
static inline void rsm_switch_info_set_multicast_fdb_top(void *a, uint16_t value) { rsm_set_bits(a, 144, 16, value); }

/* PortInfo */
#define RSM_PORT_INFO_SIZE 64
static inline uint64_t rsm_port_info_m_key(const void *a) { return (uint64_t)rsm_bits(a, 0, 64); }
static inline void rsm_port_info_set_m_key(void *a, uint64_t value) { rsm_set_bits(a, 0, 64, value); }
static inline uint64_t rsm_port_info_gid_prefix(const void *a) { return (uint64_t)rsm_bits(a, 64, 64); }
static inline void rsm_port_info_set_gid_prefix(void *a, uint64_t value) { rsm_set_bits(a, 64, 64, value); }
static inline uint16_t rsm_port_info_lid(const void *a) { return (uint16_t)rsm_bits(a, 128, 16); }
static inline void rsm_port_info_set_lid(void *a, uint16_t value) { rsm_set_bits(a, 128, 16, value); }
static inline uint16_t rsm_port_info_master_sm_lid(const void *a) { return (uint16_t)rsm_bits(a, 144, 16); }
static inline void rsm_port_info_set_master_sm_lid(void *a, uint16_t value) { rsm_set_bits(a, 144, 16, value); }
static inline uint32_t rsm_port_info_capabilities(const void *a) { return (uint32_t)rsm_bits(a, 160, 32); }
static inline void rsm_port_info_set_capabilities(void *a, uint32_t value) { rsm_set_bits(a, 160, 32, value); }
static inline uint16_t rsm_port_info_diag_code(const void *a) { return (uint16_t)rsm_bits(a, 192, 16); }
static inline void rsm_port_info_set_diag_code(void *a, uint16_t value) { rsm_set_bits(a, 192, 16, value); }
static inline uint16_t rsm_port_info_m_key_lease_period(const void *a) { return (uint16_t)rsm_bits(a, 208, 16); }
static inline void rsm_port_info_set_m_key_lease_period(void *a, uint16_t value) { rsm_set_bits(a, 208, 16, value); }
static inline uint8_t rsm_port_info_local_port(const void *a) { return (uint8_t)rsm_bits(a, 224, 8); }
static inline void rsm_port_info_set_local_port(void *a, uint8_t value) { rsm_set_bits(a, 224, 8, value); }
static inline uint8_t rsm_port_info_width_enabled(const void *a) { return (uint8_t)rsm_bits(a, 232, 8); }
static inline void rsm_port_info_set_width_enabled(void *a, uint8_t value) { rsm_set_bits(a, 232, 8, value); }
static inline uint8_t rsm_port_info_width_supported(const void *a) { return (uint8_t)rsm_bits(a, 240, 8); }
static inline void rsm_port_info_set_width_supported(void *a, uint8_t value) { rsm_set_bits(a, 240, 8, value); }
static inline uint8_t rsm_port_info_width_active(const void *a) { return (uint8_t)rsm_bits(a, 248, 8); }
static inline void rsm_port_info_set_width_active(void *a, uint8_t value) { rsm_set_bits(a, 248, 8, value); }
static inline uint8_t rsm_port_info_speed_supported(const void *a) { return (uint8_t)rsm_bits(a, 256, 4); }
static inline void rsm_port_info_set_speed_supported(void *a, uint8_t value) { rsm_set_bits(a, 256, 4, value); }
static inline uint8_t rsm_port_info_state(const void *a) { return (uint8_t)rsm_bits(a, 260, 4); }
static inline void rsm_port_info_set_state(void *a, uint8_t value) { rsm_set_bits(a, 260, 4, value); }
static inline uint8_t rsm_port_info_physical_state(const void *a) { return (uint8_t)rsm_bits(a, 264, 4); }
static inline void rsm_port_info_set_physical_state(void *a, uint8_t value) { rsm_set_bits(a, 264, 4, value); }
static inline uint8_t rsm_port_info_link_down_default_state(const void *a) { return (uint8_t)rsm_bits(a, 268, 4); }
static inline void rsm_port_info_set_link_down_default_state(void *a, uint8_t value) { rsm_set_bits(a, 268, 4, value); }
static inline uint8_t rsm_port_info_m_key_protection(const void *a) { return (uint8_t)rsm_bits(a, 272, 2); }
static inline void rsm_port_info_set_m_key_protection(void *a, uint8_t value) { rsm_set_bits(a, 272, 2, value); }
static inline uint8_t rsm_port_info_lmc(const void *a) { return (uint8_t)rsm_bits(a, 277, 3); }
static inline void rsm_port_info_set_lmc(void *a, uint8_t value) { rsm_set_bits(a, 277, 3, value); }
static inline uint8_t rsm_port_info_speed_active(const void *a) { return (uint8_t)rsm_bits(a, 280, 4); }
static inline void rsm_port_info_set_speed_active(void *a, uint8_t value) { rsm_set_bits(a, 280, 4, value); }
static inline uint8_t rsm_port_info_speed_enabled(const void *a) { return (uint8_t)rsm_bits(a, 284, 4); }
static inline void rsm_port_info_set_speed_enabled(void *a, uint8_t value) { rsm_set_bits(a, 284, 4, value); }
static inline uint8_t rsm_port_info_neighbor_mtu(const void *a) { return (uint8_t)rsm_bits(a, 288, 4); }
static inline void rsm_port_info_set_neighbor_mtu(void *a, uint8_t value) { rsm_set_bits(a, 288, 4, value); }
static inline uint8_t rsm_port_info_master_sm_sl(const void *a) { return (uint8_t)rsm_bits(a, 292, 4); }
static inline void rsm_port_info_set_master_sm_sl(void *a, uint8_t value) { rsm_set_bits(a, 292, 4, value); }
static inline uint8_t rsm_port_info_vl_cap(const void *a) { return (uint8_t)rsm_bits(a, 296, 4); }
static inline void rsm_port_info_set_vl_cap(void *a, uint8_t value) { rsm_set_bits(a, 296, 4, value); }
static inline uint8_t rsm_port_info_init_type(const void *a) { return (uint8_t)rsm_bits(a, 300, 4); }
static inline void rsm_port_info_set_init_type(void *a, uint8_t value) { rsm_set_bits(a, 300, 4, value); }
static inline uint8_t rsm_port_info_vl_high_limit(const void *a) { return (uint8_t)rsm_bits(a, 304, 8); }
static inline void rsm_port_info_set_vl_high_limit(void *a, uint8_t value) { rsm_set_bits(a, 304, 8, value); }
static inline uint8_t rsm_port_info_vl_arbitration_high_cap(const void *a) { return (uint8_t)rsm_bits(a, 312, 8); }
static inline void rsm_port_info_set_vl_arbitration_high_cap(void *a, uint8_t value) { rsm_set_bits(a, 312, 8, value); }
static inline uint8_t rsm_port_info_vl_arbitration_low_cap(const void *a) { return (uint8_t)rsm_bits(a, 320, 8); }
static inline void rsm_port_info_set_vl_arbitration_low_cap(void *a, uint8_t value) { rsm_set_bits(a, 320, 8, value); }
static inline uint8_t rsm_port_info_init_type_reply(const void *a) { return (uint8_t)rsm_bits(a, 328, 4); }
static inline void rsm_port_info_set_init_type_reply(void *a, uint8_t value) { rsm_set_bits(a, 328, 4, value); }
static inline uint8_t rsm_port_info_mtu_cap(const void *a) { return (uint8_t)rsm_bits(a, 332, 4); }
static inline void rsm_port_info_set_mtu_cap(void *a, uint8_t value) { rsm_set_bits(a, 332, 4, value); }
static inline uint8_t rsm_port_info_vl_stall_count(const void *a) { return (uint8_t)rsm_bits(a, 336, 3); }
static inline void rsm_port_info_set_vl_stall_count(void *a, uint8_t value) { rsm_set_bits(a, 336, 3, value); }
static inline uint8_t rsm_port_info_hoq_life(const void *a) { return (uint8_t)rsm_bits(a, 339, 5); }
static inline void rsm_port_info_set_hoq_life(void *a, uint8_t value) { rsm_set_bits(a, 339, 5, value); }
static inline uint8_t rsm_port_info_operational_vls(const void *a) { return (uint8_t)rsm_bits(a, 344, 4); }
static inline void rsm_port_info_set_operational_vls(void *a, uint8_t value) { rsm_set_bits(a, 344, 4, value); }
static inline uint8_t rsm_port_info_enforce_inbound(const void *a) { return (uint8_t)rsm_bits(a, 348, 1); }
static inline void rsm_port_info_set_enforce_inbound(void *a, uint8_t value) { rsm_set_bits(a, 348, 1, value); }
static inline uint8_t rsm_port_info_enforce_outbound(const void *a) { return (uint8_t)rsm_bits(a, 349, 1); }
static inline void rsm_port_info_set_enforce_outbound(void *a, uint8_t value) { rsm_set_bits(a, 349, 1, value); }
static inline uint8_t rsm_port_info_filter_raw_inbound(const void *a) { return (uint8_t)rsm_bits(a, 350, 1); }
static inline void rsm_port_info_set_filter_raw_inbound(void *a, uint8_t value) { rsm_set_bits(a, 350, 1, value); }
static inline uint8_t rsm_port_info_filter_raw_outbound(const void *a) { return (uint8_t)rsm_bits(a, 351, 1); }
static inline void rsm_port_info_set_filter_raw_outbound(void *a, uint8_t value) { rsm_set_bits(a, 351, 1, value); }
static inline uint16_t rsm_port_info_m_key_violations(const void *a) { return (uint16_t)rsm_bits(a, 352, 16); }
static inline void rsm_port_info_set_m_key_violations(void *a, uint16_t value) { rsm_set_bits(a, 352, 16, value); }
static inline uint16_t rsm_port_info_p_key_violations(const void *a) { return (uint16_t)rsm_bits(a, 368, 16); }
static inline void rsm_port_info_set_p_key_violations(void *a, uint16_t value) { rsm_set_bits(a, 368, 16, value); }
static inline uint16_t rsm_port_info_q_key_violations(const void *a) { return (uint16_t)rsm_bits(a, 384, 16); }
static inline void rsm_port_info_set_q_key_violations(void *a, uint16_t value) { rsm_set_bits(a, 384, 16, value); }
static inline uint8_t rsm_port_info_guid_cap(const void *a) { return (uint8_t)rsm_bits(a, 400, 8); }
static inline void rsm_port_info_set_guid_cap(void *a, uint8_t value) { rsm_set_bits(a, 400, 8, value); }
static inline uint8_t rsm_port_info_client_reregister(const void *a) { return (uint8_t)rsm_bits(a, 408, 1); }
static inline void rsm_port_info_set_client_reregister(void *a, uint8_t value) { rsm_set_bits(a, 408, 1, value); }
static inline uint8_t rsm_port_info_multicast_pkey_trap_suppression(const void *a) { return (uint8_t)rsm_bits(a, 409, 2); }
static inline void rsm_port_info_set_multicast_pkey_trap_suppression(void *a, uint8_t value) { rsm_set_bits(a, 409, 2, value); }
static inline uint8_t rsm_port_info_subnet_timeout(const void *a) { return (uint8_t)rsm_bits(a, 411, 5); }
static inline void rsm_port_info_set_subnet_timeout(void *a, uint8_t value) { rsm_set_bits(a, 411, 5, value); }
static inline uint8_t rsm_port_info_response_time(const void *a) { return (uint8_t)rsm_bits(a, 419, 5); }
static inline void rsm_port_info_set_response_time(void *a, uint8_t value) { rsm_set_bits(a, 419, 5, value); }
static inline uint8_t rsm_port_info_local_phy_errors(const void *a) { return (uint8_t)rsm_bits(a, 424, 4); }
static inline void rsm_port_info_set_local_phy_errors(void *a, uint8_t value) { rsm_set_bits(a, 424, 4, value); }
static inline uint8_t rsm_port_info_overrun_errors(const void *a) { return (uint8_t)rsm_bits(a, 428, 4); }
static inline void rsm_port_info_set_overrun_errors(void *a, uint8_t value) { rsm_set_bits(a, 428, 4, value); }
static inline uint16_t rsm_port_info_max_credit_hint(const void *a) { return (uint16_t)rsm_bits(a, 432, 16); }
static inline void rsm_port_info_set_max_credit_hint(void *a, uint16_t value) { rsm_set_bits(a, 432, 16, value); }
static inline uint8_t rsm_port_info_speed_ext2_active(const void *a) { return (uint8_t)rsm_bits(a, 449, 2); }
static inline void rsm_port_info_set_speed_ext2_active(void *a, uint8_t value) { rsm_set_bits(a, 449, 2, value); }
static inline uint8_t rsm_port_info_speed_ext2_supported(const void *a) { return (uint8_t)rsm_bits(a, 451, 2); }
static inline void rsm_port_info_set_speed_ext2_supported(void *a, uint8_t value) { rsm_set_bits(a, 451, 2, value); }
static inline uint8_t rsm_port_info_speed_ext2_enabled(const void *a) { return (uint8_t)rsm_bits(a, 453, 3); }
static inline void rsm_port_info_set_speed_ext2_enabled(void *a, uint8_t value) { rsm_set_bits(a, 453, 3, value); }
static inline uint32_t rsm_port_info_round_trip_latency(const void *a) { return (uint32_t)rsm_bits(a, 456, 24); }
static inline void rsm_port_info_set_round_trip_latency(void *a, uint32_t value) { rsm_set_bits(a, 456, 24, value); }
static inline uint16_t rsm_port_info_capabilities2(const void *a) { return (uint16_t)rsm_bits(a, 480, 16); }
static inline void rsm_port_info_set_capabilities2(void *a, uint16_t value) { rsm_set_bits(a, 480, 16, value); }
static inline uint8_t rsm_port_info_speed_ext_active(const void *a) { return (uint8_t)rsm_bits(a, 496, 4); }
static inline void rsm_port_info_set_speed_ext_active(void *a, uint8_t value) { rsm_set_bits(a, 496, 4, value); }
static inline uint8_t rsm_port_info_speed_ext_supported(const void *a) { return (uint8_t)rsm_bits(a, 500, 4); }
static inline void rsm_port_info_set_speed_ext_supported(void *a, uint8_t value) { rsm_set_bits(a, 500, 4, value); }
static inline uint8_t rsm_port_info_speed_ext_enabled(const void *a) { return (uint8_t)rsm_bits(a, 507, 5); }
static inline void rsm_port_info_set_speed_ext_enabled(void *a, uint8_t value) { rsm_set_bits(a, 507, 5, value); }

/* PortInfoExtended */
#define RSM_PORT_INFO_EXTENDED_SIZE 64
static inline uint8_t rsm_port_info_extended_has_fec_mode(const void *a) { return (uint8_t)rsm_bits(a, 31, 1); }
static inline void rsm_port_info_extended_set_has_fec_mode(void *a, uint8_t value) { rsm_set_bits(a, 31, 1, value); }
static inline uint16_t rsm_port_info_extended_fec_mode(const void *a) { return (uint16_t)rsm_bits(a, 32, 16); }
static inline void rsm_port_info_extended_set_fec_mode(void *a, uint16_t value) { rsm_set_bits(a, 32, 16, value); }

/* SmInfo */
#define RSM_SM_INFO_SIZE 21
static inline uint64_t rsm_sm_info_guid(const void *a) { return (uint64_t)rsm_bits(a, 0, 64); }
static inline void rsm_sm_info_set_guid(void *a, uint64_t value) { rsm_set_bits(a, 0, 64, value); }
static inline uint64_t rsm_sm_info_sm_key(const void *a) { return (uint64_t)rsm_bits(a, 64, 64); }
static inline void rsm_sm_info_set_sm_key(void *a, uint64_t value) { rsm_set_bits(a, 64, 64, value); }
static inline uint32_t rsm_sm_info_activity_count(const void *a) { return (uint32_t)rsm_bits(a, 128, 32); }
static inline void rsm_sm_info_set_activity_count(void *a, uint32_t value) { rsm_set_bits(a, 128, 32, value); }
static inline uint8_t rsm_sm_info_priority(const void *a) { return (uint8_t)rsm_bits(a, 160, 4); }
static inline void rsm_sm_info_set_priority(void *a, uint8_t value) { rsm_set_bits(a, 160, 4, value); }
static inline uint8_t rsm_sm_info_state(const void *a) { return (uint8_t)rsm_bits(a, 164, 4); }
static inline void rsm_sm_info_set_state(void *a, uint8_t value) { rsm_set_bits(a, 164, 4, value); }

/* InformInfo */
#define RSM_INFORM_INFO_SIZE 36
#define RSM_INFORM_INFO_GID_SIZE 16
static inline uint8_t *rsm_inform_info_gid(const void *a) { return rsm_bytes_at(a, 0); }
static inline uint16_t rsm_inform_info_first_lid(const void *a) { return (uint16_t)rsm_bits(a, 128, 16); }
static inline void rsm_inform_info_set_first_lid(void *a, uint16_t value) { rsm_set_bits(a, 128, 16, value); }
static inline uint16_t rsm_inform_info_last_lid(const void *a) { return (uint16_t)rsm_bits(a, 144, 16); }
static inline void rsm_inform_info_set_last_lid(void *a, uint16_t value) { rsm_set_bits(a, 144, 16, value); }
static inline uint8_t rsm_inform_info_is_generic(const void *a) { return (uint8_t)rsm_bits(a, 176, 8); }
static inline void rsm_inform_info_set_is_generic(void *a, uint8_t value) { rsm_set_bits(a, 176, 8, value); }
static inline uint8_t rsm_inform_info_subscribe(const void *a) { return (uint8_t)rsm_bits(a, 184, 8); }
static inline void rsm_inform_info_set_subscribe(void *a, uint8_t value) { rsm_set_bits(a, 184, 8, value); }
static inline uint16_t rsm_inform_info_kind(const void *a) { return (uint16_t)rsm_bits(a, 192, 16); }
static inline void rsm_inform_info_set_kind(void *a, uint16_t value) { rsm_set_bits(a, 192, 16, value); }
static inline uint16_t rsm_inform_info_trap(const void *a) { return (uint16_t)rsm_bits(a, 208, 16); }
static inline void rsm_inform_info_set_trap(void *a, uint16_t value) { rsm_set_bits(a, 208, 16, value); }
static inline uint32_t rsm_inform_info_qp(const void *a) { return (uint32_t)rsm_bits(a, 224, 24); }
static inline void rsm_inform_info_set_qp(void *a, uint32_t value) { rsm_set_bits(a, 224, 24, value); }
static inline uint8_t rsm_inform_info_response_time(const void *a) { return (uint8_t)rsm_bits(a, 251, 5); }
static inline void rsm_inform_info_set_response_time(void *a, uint8_t value) { rsm_set_bits(a, 251, 5, value); }
static inline uint32_t rsm_inform_info_producer(const void *a) { return (uint32_t)rsm_bits(a, 264, 24); }
static inline void rsm_inform_info_set_producer(void *a, uint32_t value) { rsm_set_bits(a, 264, 24, value); }

/* cm::Path */
#define RSM_CM_PATH_SIZE 44
static inline uint16_t rsm_cm_path_local_lid(const void *a) { return (uint16_t)rsm_bits(a, 0, 16); }
static inline void rsm_cm_path_set_local_lid(void *a, uint16_t value) { rsm_set_bits(a, 0, 16, value); }
static inline uint16_t rsm_cm_path_remote_lid(const void *a) { return (uint16_t)rsm_bits(a, 16, 16); }
static inline void rsm_cm_path_set_remote_lid(void *a, uint16_t value) { rsm_set_bits(a, 16, 16, value); }
#define RSM_CM_PATH_LOCAL_GID_SIZE 16
static inline uint8_t *rsm_cm_path_local_gid(const void *a) { return rsm_bytes_at(a, 4); }
#define RSM_CM_PATH_REMOTE_GID_SIZE 16
static inline uint8_t *rsm_cm_path_remote_gid(const void *a) { return rsm_bytes_at(a, 20); }
static inline uint32_t rsm_cm_path_flow_label(const void *a) { return (uint32_t)rsm_bits(a, 288, 20); }
static inline void rsm_cm_path_set_flow_label(void *a, uint32_t value) { rsm_set_bits(a, 288, 20, value); }
static inline uint8_t rsm_cm_path_rate(const void *a) { return (uint8_t)rsm_bits(a, 314, 6); }
static inline void rsm_cm_path_set_rate(void *a, uint8_t value) { rsm_set_bits(a, 314, 6, value); }
static inline uint8_t rsm_cm_path_traffic_class(const void *a) { return (uint8_t)rsm_bits(a, 320, 8); }
static inline void rsm_cm_path_set_traffic_class(void *a, uint8_t value) { rsm_set_bits(a, 320, 8, value); }
static inline uint8_t rsm_cm_path_hop_limit(const void *a) { return (uint8_t)rsm_bits(a, 328, 8); }
static inline void rsm_cm_path_set_hop_limit(void *a, uint8_t value) { rsm_set_bits(a, 328, 8, value); }
static inline uint8_t rsm_cm_path_sl(const void *a) { return (uint8_t)rsm_bits(a, 336, 4); }
static inline void rsm_cm_path_set_sl(void *a, uint8_t value) { rsm_set_bits(a, 336, 4, value); }
static inline uint8_t rsm_cm_path_subnet_local(const void *a) { return (uint8_t)rsm_bits(a, 340, 1); }
static inline void rsm_cm_path_set_subnet_local(void *a, uint8_t value) { rsm_set_bits(a, 340, 1, value); }
static inline uint8_t rsm_cm_path_ack_timeout(const void *a) { return (uint8_t)rsm_bits(a, 344, 5); }
static inline void rsm_cm_path_set_ack_timeout(void *a, uint8_t value) { rsm_set_bits(a, 344, 5, value); }

/* cm::Request */
#define RSM_CM_REQ_SIZE 232
static inline uint32_t rsm_cm_req_local_id(const void *a) { return (uint32_t)rsm_bits(a, 0, 32); }
static inline void rsm_cm_req_set_local_id(void *a, uint32_t value) { rsm_set_bits(a, 0, 32, value); }
static inline uint64_t rsm_cm_req_service_id(const void *a) { return (uint64_t)rsm_bits(a, 64, 64); }
static inline void rsm_cm_req_set_service_id(void *a, uint64_t value) { rsm_set_bits(a, 64, 64, value); }
static inline uint64_t rsm_cm_req_local_guid(const void *a) { return (uint64_t)rsm_bits(a, 128, 64); }
static inline void rsm_cm_req_set_local_guid(void *a, uint64_t value) { rsm_set_bits(a, 128, 64, value); }
static inline uint32_t rsm_cm_req_local_q_key(const void *a) { return (uint32_t)rsm_bits(a, 224, 32); }
static inline void rsm_cm_req_set_local_q_key(void *a, uint32_t value) { rsm_set_bits(a, 224, 32, value); }
static inline uint32_t rsm_cm_req_local_qp(const void *a) { return (uint32_t)rsm_bits(a, 256, 24); }
static inline void rsm_cm_req_set_local_qp(void *a, uint32_t value) { rsm_set_bits(a, 256, 24, value); }
static inline uint8_t rsm_cm_req_responder_resources(const void *a) { return (uint8_t)rsm_bits(a, 280, 8); }
static inline void rsm_cm_req_set_responder_resources(void *a, uint8_t value) { rsm_set_bits(a, 280, 8, value); }
static inline uint32_t rsm_cm_req_local_eec(const void *a) { return (uint32_t)rsm_bits(a, 288, 24); }
static inline void rsm_cm_req_set_local_eec(void *a, uint32_t value) { rsm_set_bits(a, 288, 24, value); }
static inline uint8_t rsm_cm_req_initiator_depth(const void *a) { return (uint8_t)rsm_bits(a, 312, 8); }
static inline void rsm_cm_req_set_initiator_depth(void *a, uint8_t value) { rsm_set_bits(a, 312, 8, value); }
static inline uint32_t rsm_cm_req_remote_eec(const void *a) { return (uint32_t)rsm_bits(a, 320, 24); }
static inline void rsm_cm_req_set_remote_eec(void *a, uint32_t value) { rsm_set_bits(a, 320, 24, value); }
static inline uint8_t rsm_cm_req_remote_timeout(const void *a) { return (uint8_t)rsm_bits(a, 344, 5); }
static inline void rsm_cm_req_set_remote_timeout(void *a, uint8_t value) { rsm_set_bits(a, 344, 5, value); }
static inline uint8_t rsm_cm_req_service(const void *a) { return (uint8_t)rsm_bits(a, 349, 2); }
static inline void rsm_cm_req_set_service(void *a, uint8_t value) { rsm_set_bits(a, 349, 2, value); }
static inline uint8_t rsm_cm_req_flow_control(const void *a) { return (uint8_t)rsm_bits(a, 351, 1); }
static inline void rsm_cm_req_set_flow_control(void *a, uint8_t value) { rsm_set_bits(a, 351, 1, value); }
static inline uint32_t rsm_cm_req_starting_psn(const void *a) { return (uint32_t)rsm_bits(a, 352, 24); }
static inline void rsm_cm_req_set_starting_psn(void *a, uint32_t value) { rsm_set_bits(a, 352, 24, value); }
static inline uint8_t rsm_cm_req_local_timeout(const void *a) { return (uint8_t)rsm_bits(a, 376, 5); }
static inline void rsm_cm_req_set_local_timeout(void *a, uint8_t value) { rsm_set_bits(a, 376, 5, value); }
static inline uint8_t rsm_cm_req_retries(const void *a) { return (uint8_t)rsm_bits(a, 381, 3); }
static inline void rsm_cm_req_set_retries(void *a, uint8_t value) { rsm_set_bits(a, 381, 3, value); }
static inline uint16_t rsm_cm_req_pkey(const void *a) { return (uint16_t)rsm_bits(a, 384, 16); }
static inline void rsm_cm_req_set_pkey(void *a, uint16_t value) { rsm_set_bits(a, 384, 16, value); }
static inline uint8_t rsm_cm_req_mtu(const void *a) { return (uint8_t)rsm_bits(a, 400, 4); }
static inline void rsm_cm_req_set_mtu(void *a, uint8_t value) { rsm_set_bits(a, 400, 4, value); }
static inline uint8_t rsm_cm_req_rdc_exists(const void *a) { return (uint8_t)rsm_bits(a, 404, 1); }
static inline void rsm_cm_req_set_rdc_exists(void *a, uint8_t value) { rsm_set_bits(a, 404, 1, value); }
static inline uint8_t rsm_cm_req_rnr_retries(const void *a) { return (uint8_t)rsm_bits(a, 405, 3); }
static inline void rsm_cm_req_set_rnr_retries(void *a, uint8_t value) { rsm_set_bits(a, 405, 3, value); }
static inline uint8_t rsm_cm_req_cm_retries(const void *a) { return (uint8_t)rsm_bits(a, 408, 4); }
static inline void rsm_cm_req_set_cm_retries(void *a, uint8_t value) { rsm_set_bits(a, 408, 4, value); }
static inline uint8_t rsm_cm_req_srq(const void *a) { return (uint8_t)rsm_bits(a, 412, 1); }
static inline void rsm_cm_req_set_srq(void *a, uint8_t value) { rsm_set_bits(a, 412, 1, value); }
static inline uint8_t rsm_cm_req_extended_transport(const void *a) { return (uint8_t)rsm_bits(a, 413, 3); }
static inline void rsm_cm_req_set_extended_transport(void *a, uint8_t value) { rsm_set_bits(a, 413, 3, value); }
#define RSM_CM_REQ_PRIMARY_SIZE 44
static inline uint8_t *rsm_cm_req_primary(const void *a) { return rsm_bytes_at(a, 52); }
#define RSM_CM_REQ_ALTERNATE_SIZE 44
static inline uint8_t *rsm_cm_req_alternate(const void *a) { return rsm_bytes_at(a, 96); }
#define RSM_CM_REQ_PRIVATE_DATA_SIZE 92
static inline uint8_t *rsm_cm_req_private_data(const void *a) { return rsm_bytes_at(a, 140); }

/* cm::ReceiptAck */
#define RSM_CM_MRA_SIZE 232
static inline uint32_t rsm_cm_mra_local_id(const void *a) { return (uint32_t)rsm_bits(a, 0, 32); }
static inline void rsm_cm_mra_set_local_id(void *a, uint32_t value) { rsm_set_bits(a, 0, 32, value); }
static inline uint32_t rsm_cm_mra_remote_id(const void *a) { return (uint32_t)rsm_bits(a, 32, 32); }
static inline void rsm_cm_mra_set_remote_id(void *a, uint32_t value) { rsm_set_bits(a, 32, 32, value); }
static inline uint8_t rsm_cm_mra_message(const void *a) { return (uint8_t)rsm_bits(a, 64, 2); }
static inline void rsm_cm_mra_set_message(void *a, uint8_t value) { rsm_set_bits(a, 64, 2, value); }
static inline uint8_t rsm_cm_mra_service_timeout(const void *a) { return (uint8_t)rsm_bits(a, 72, 5); }
static inline void rsm_cm_mra_set_service_timeout(void *a, uint8_t value) { rsm_set_bits(a, 72, 5, value); }
#define RSM_CM_MRA_PRIVATE_DATA_SIZE 222
static inline uint8_t *rsm_cm_mra_private_data(const void *a) { return rsm_bytes_at(a, 10); }

/* cm::Reject */
#define RSM_CM_REJ_SIZE 232
static inline uint32_t rsm_cm_rej_local_id(const void *a) { return (uint32_t)rsm_bits(a, 0, 32); }
static inline void rsm_cm_rej_set_local_id(void *a, uint32_t value) { rsm_set_bits(a, 0, 32, value); }
static inline uint32_t rsm_cm_rej_remote_id(const void *a) { return (uint32_t)rsm_bits(a, 32, 32); }
static inline void rsm_cm_rej_set_remote_id(void *a, uint32_t value) { rsm_set_bits(a, 32, 32, value); }
static inline uint8_t rsm_cm_rej_message(const void *a) { return (uint8_t)rsm_bits(a, 64, 2); }
static inline void rsm_cm_rej_set_message(void *a, uint8_t value) { rsm_set_bits(a, 64, 2, value); }
static inline uint8_t rsm_cm_rej_info_length(const void *a) { return (uint8_t)rsm_bits(a, 72, 7); }
static inline void rsm_cm_rej_set_info_length(void *a, uint8_t value) { rsm_set_bits(a, 72, 7, value); }
static inline uint16_t rsm_cm_rej_reason(const void *a) { return (uint16_t)rsm_bits(a, 80, 16); }
static inline void rsm_cm_rej_set_reason(void *a, uint16_t value) { rsm_set_bits(a, 80, 16, value); }
#define RSM_CM_REJ_INFO_SIZE 72
static inline uint8_t *rsm_cm_rej_info(const void *a) { return rsm_bytes_at(a, 12); }
#define RSM_CM_REJ_PRIVATE_DATA_SIZE 148
static inline uint8_t *rsm_cm_rej_private_data(const void *a) { return rsm_bytes_at(a, 84); }

/* cm::Reply */
#define RSM_CM_REP_SIZE 232
static inline uint32_t rsm_cm_rep_local_id(const void *a) { return (uint32_t)rsm_bits(a, 0, 32); }
static inline void rsm_cm_rep_set_local_id(void *a, uint32_t value) { rsm_set_bits(a, 0, 32, value); }
static inline uint32_t rsm_cm_rep_remote_id(const void *a) { return (uint32_t)rsm_bits(a, 32, 32); }
static inline void rsm_cm_rep_set_remote_id(void *a, uint32_t value) { rsm_set_bits(a, 32, 32, value); }
static inline uint32_t rsm_cm_rep_local_q_key(const void *a) { return (uint32_t)rsm_bits(a, 64, 32); }
static inline void rsm_cm_rep_set_local_q_key(void *a, uint32_t value) { rsm_set_bits(a, 64, 32, value); }
static inline uint32_t rsm_cm_rep_local_qp(const void *a) { return (uint32_t)rsm_bits(a, 96, 24); }
static inline void rsm_cm_rep_set_local_qp(void *a, uint32_t value) { rsm_set_bits(a, 96, 24, value); }
static inline uint32_t rsm_cm_rep_local_eec(const void *a) { return (uint32_t)rsm_bits(a, 128, 24); }
static inline void rsm_cm_rep_set_local_eec(void *a, uint32_t value) { rsm_set_bits(a, 128, 24, value); }
static inline uint32_t rsm_cm_rep_starting_psn(const void *a) { return (uint32_t)rsm_bits(a, 160, 24); }
static inline void rsm_cm_rep_set_starting_psn(void *a, uint32_t value) { rsm_set_bits(a, 160, 24, value); }
static inline uint8_t rsm_cm_rep_responder_resources(const void *a) { return (uint8_t)rsm_bits(a, 192, 8); }
static inline void rsm_cm_rep_set_responder_resources(void *a, uint8_t value) { rsm_set_bits(a, 192, 8, value); }
static inline uint8_t rsm_cm_rep_initiator_depth(const void *a) { return (uint8_t)rsm_bits(a, 200, 8); }
static inline void rsm_cm_rep_set_initiator_depth(void *a, uint8_t value) { rsm_set_bits(a, 200, 8, value); }
static inline uint8_t rsm_cm_rep_ack_delay(const void *a) { return (uint8_t)rsm_bits(a, 208, 5); }
static inline void rsm_cm_rep_set_ack_delay(void *a, uint8_t value) { rsm_set_bits(a, 208, 5, value); }
static inline uint8_t rsm_cm_rep_failover(const void *a) { return (uint8_t)rsm_bits(a, 213, 2); }
static inline void rsm_cm_rep_set_failover(void *a, uint8_t value) { rsm_set_bits(a, 213, 2, value); }
static inline uint8_t rsm_cm_rep_flow_control(const void *a) { return (uint8_t)rsm_bits(a, 215, 1); }
static inline void rsm_cm_rep_set_flow_control(void *a, uint8_t value) { rsm_set_bits(a, 215, 1, value); }
static inline uint8_t rsm_cm_rep_rnr_retries(const void *a) { return (uint8_t)rsm_bits(a, 216, 3); }
static inline void rsm_cm_rep_set_rnr_retries(void *a, uint8_t value) { rsm_set_bits(a, 216, 3, value); }
static inline uint8_t rsm_cm_rep_srq(const void *a) { return (uint8_t)rsm_bits(a, 219, 1); }
static inline void rsm_cm_rep_set_srq(void *a, uint8_t value) { rsm_set_bits(a, 219, 1, value); }
static inline uint64_t rsm_cm_rep_local_guid(const void *a) { return (uint64_t)rsm_bits(a, 224, 64); }
static inline void rsm_cm_rep_set_local_guid(void *a, uint64_t value) { rsm_set_bits(a, 224, 64, value); }
#define RSM_CM_REP_PRIVATE_DATA_SIZE 196
static inline uint8_t *rsm_cm_rep_private_data(const void *a) { return rsm_bytes_at(a, 36); }

/* cm::ReadyToUse */
#define RSM_CM_RTU_SIZE 232
static inline uint32_t rsm_cm_rtu_local_id(const void *a) { return (uint32_t)rsm_bits(a, 0, 32); }
static inline void rsm_cm_rtu_set_local_id(void *a, uint32_t value) { rsm_set_bits(a, 0, 32, value); }
static inline uint32_t rsm_cm_rtu_remote_id(const void *a) { return (uint32_t)rsm_bits(a, 32, 32); }
static inline void rsm_cm_rtu_set_remote_id(void *a, uint32_t value) { rsm_set_bits(a, 32, 32, value); }
#define RSM_CM_RTU_PRIVATE_DATA_SIZE 224
static inline uint8_t *rsm_cm_rtu_private_data(const void *a) { return rsm_bytes_at(a, 8); }

/* cm::DisconnectRequest */
#define RSM_CM_DREQ_SIZE 232
static inline uint32_t rsm_cm_dreq_local_id(const void *a) { return (uint32_t)rsm_bits(a, 0, 32); }
static inline void rsm_cm_dreq_set_local_id(void *a, uint32_t value) { rsm_set_bits(a, 0, 32, value); }
static inline uint32_t rsm_cm_dreq_remote_id(const void *a) { return (uint32_t)rsm_bits(a, 32, 32); }
static inline void rsm_cm_dreq_set_remote_id(void *a, uint32_t value) { rsm_set_bits(a, 32, 32, value); }
static inline uint32_t rsm_cm_dreq_remote_qp(const void *a) { return (uint32_t)rsm_bits(a, 64, 24); }
static inline void rsm_cm_dreq_set_remote_qp(void *a, uint32_t value) { rsm_set_bits(a, 64, 24, value); }
#define RSM_CM_DREQ_PRIVATE_DATA_SIZE 220
static inline uint8_t *rsm_cm_dreq_private_data(const void *a) { return rsm_bytes_at(a, 12); }

/* cm::DisconnectReply */
#define RSM_CM_DREP_SIZE 232
static inline uint32_t rsm_cm_drep_local_id(const void *a) { return (uint32_t)rsm_bits(a, 0, 32); }
static inline void rsm_cm_drep_set_local_id(void *a, uint32_t value) { rsm_set_bits(a, 0, 32, value); }
static inline uint32_t rsm_cm_drep_remote_id(const void *a) { return (uint32_t)rsm_bits(a, 32, 32); }
static inline void rsm_cm_drep_set_remote_id(void *a, uint32_t value) { rsm_set_bits(a, 32, 32, value); }
#define RSM_CM_DREP_PRIVATE_DATA_SIZE 224
static inline uint8_t *rsm_cm_drep_private_data(const void *a) { return rsm_bytes_at(a, 8); }

/* cm::SidrRequest */
#define RSM_CM_SIDR_REQ_SIZE 232
static inline uint32_t rsm_cm_sidr_req_request_id(const void *a) { return (uint32_t)rsm_bits(a, 0, 32); }
static inline void rsm_cm_sidr_req_set_request_id(void *a, uint32_t value) { rsm_set_bits(a, 0, 32, value); }
static inline uint16_t rsm_cm_sidr_req_pkey(const void *a) { return (uint16_t)rsm_bits(a, 32, 16); }
static inline void rsm_cm_sidr_req_set_pkey(void *a, uint16_t value) { rsm_set_bits(a, 32, 16, value); }
static inline uint64_t rsm_cm_sidr_req_service_id(const void *a) { return (uint64_t)rsm_bits(a, 64, 64); }
static inline void rsm_cm_sidr_req_set_service_id(void *a, uint64_t value) { rsm_set_bits(a, 64, 64, value); }
#define RSM_CM_SIDR_REQ_PRIVATE_DATA_SIZE 216
static inline uint8_t *rsm_cm_sidr_req_private_data(const void *a) { return rsm_bytes_at(a, 16); }

/* cm::SidrReply */
#define RSM_CM_SIDR_REP_SIZE 232
static inline uint32_t rsm_cm_sidr_rep_request_id(const void *a) { return (uint32_t)rsm_bits(a, 0, 32); }
static inline void rsm_cm_sidr_rep_set_request_id(void *a, uint32_t value) { rsm_set_bits(a, 0, 32, value); }
static inline uint8_t rsm_cm_sidr_rep_status(const void *a) { return (uint8_t)rsm_bits(a, 32, 8); }
static inline void rsm_cm_sidr_rep_set_status(void *a, uint8_t value) { rsm_set_bits(a, 32, 8, value); }
static inline uint8_t rsm_cm_sidr_rep_info_length(const void *a) { return (uint8_t)rsm_bits(a, 40, 8); }
static inline void rsm_cm_sidr_rep_set_info_length(void *a, uint8_t value) { rsm_set_bits(a, 40, 8, value); }
static inline uint32_t rsm_cm_sidr_rep_qp(const void *a) { return (uint32_t)rsm_bits(a, 64, 24); }
static inline void rsm_cm_sidr_rep_set_qp(void *a, uint32_t value) { rsm_set_bits(a, 64, 24, value); }
static inline uint64_t rsm_cm_sidr_rep_service_id(const void *a) { return (uint64_t)rsm_bits(a, 96, 64); }
static inline void rsm_cm_sidr_rep_set_service_id(void *a, uint64_t value) { rsm_set_bits(a, 96, 64, value); }
static inline uint32_t rsm_cm_sidr_rep_q_key(const void *a) { return (uint32_t)rsm_bits(a, 160, 32); }
static inline void rsm_cm_sidr_rep_set_q_key(void *a, uint32_t value) { rsm_set_bits(a, 160, 32, value); }
#define RSM_CM_SIDR_REP_INFO_SIZE 72
static inline uint8_t *rsm_cm_sidr_rep_info(const void *a) { return rsm_bytes_at(a, 24); }
#define RSM_CM_SIDR_REP_PRIVATE_DATA_SIZE 136
static inline uint8_t *rsm_cm_sidr_rep_private_data(const void *a) { return rsm_bytes_at(a, 96); }

/* cm::LoadAlternatePath */
#define RSM_CM_LAP_SIZE 232
static inline uint32_t rsm_cm_lap_local_id(const void *a) { return (uint32_t)rsm_bits(a, 0, 32); }
static inline void rsm_cm_lap_set_local_id(void *a, uint32_t value) { rsm_set_bits(a, 0, 32, value); }
static inline uint32_t rsm_cm_lap_remote_id(const void *a) { return (uint32_t)rsm_bits(a, 32, 32); }
static inline void rsm_cm_lap_set_remote_id(void *a, uint32_t value) { rsm_set_bits(a, 32, 32, value); }
static inline uint32_t rsm_cm_lap_remote_qp(const void *a) { return (uint32_t)rsm_bits(a, 96, 24); }
static inline void rsm_cm_lap_set_remote_qp(void *a, uint32_t value) { rsm_set_bits(a, 96, 24, value); }
static inline uint8_t rsm_cm_lap_remote_timeout(const void *a) { return (uint8_t)rsm_bits(a, 120, 5); }
static inline void rsm_cm_lap_set_remote_timeout(void *a, uint8_t value) { rsm_set_bits(a, 120, 5, value); }
static inline uint16_t rsm_cm_lap_local_lid(const void *a) { return (uint16_t)rsm_bits(a, 160, 16); }
static inline void rsm_cm_lap_set_local_lid(void *a, uint16_t value) { rsm_set_bits(a, 160, 16, value); }
static inline uint16_t rsm_cm_lap_remote_lid(const void *a) { return (uint16_t)rsm_bits(a, 176, 16); }
static inline void rsm_cm_lap_set_remote_lid(void *a, uint16_t value) { rsm_set_bits(a, 176, 16, value); }
#define RSM_CM_LAP_LOCAL_GID_SIZE 16
static inline uint8_t *rsm_cm_lap_local_gid(const void *a) { return rsm_bytes_at(a, 24); }
#define RSM_CM_LAP_REMOTE_GID_SIZE 16
static inline uint8_t *rsm_cm_lap_remote_gid(const void *a) { return rsm_bytes_at(a, 40); }
static inline uint32_t rsm_cm_lap_flow_label(const void *a) { return (uint32_t)rsm_bits(a, 448, 20); }
static inline void rsm_cm_lap_set_flow_label(void *a, uint32_t value) { rsm_set_bits(a, 448, 20, value); }
static inline uint8_t rsm_cm_lap_traffic_class(const void *a) { return (uint8_t)rsm_bits(a, 472, 8); }
static inline void rsm_cm_lap_set_traffic_class(void *a, uint8_t value) { rsm_set_bits(a, 472, 8, value); }
static inline uint8_t rsm_cm_lap_hop_limit(const void *a) { return (uint8_t)rsm_bits(a, 480, 8); }
static inline void rsm_cm_lap_set_hop_limit(void *a, uint8_t value) { rsm_set_bits(a, 480, 8, value); }
static inline uint8_t rsm_cm_lap_rate(const void *a) { return (uint8_t)rsm_bits(a, 490, 6); }
static inline void rsm_cm_lap_set_rate(void *a, uint8_t value) { rsm_set_bits(a, 490, 6, value); }
static inline uint8_t rsm_cm_lap_sl(const void *a) { return (uint8_t)rsm_bits(a, 496, 4); }
static inline void rsm_cm_lap_set_sl(void *a, uint8_t value) { rsm_set_bits(a, 496, 4, value); }
static inline uint8_t rsm_cm_lap_subnet_local(const void *a) { return (uint8_t)rsm_bits(a, 500, 1); }
static inline void rsm_cm_lap_set_subnet_local(void *a, uint8_t value) { rsm_set_bits(a, 500, 1, value); }
static inline uint8_t rsm_cm_lap_ack_timeout(const void *a) { return (uint8_t)rsm_bits(a, 504, 5); }
static inline void rsm_cm_lap_set_ack_timeout(void *a, uint8_t value) { rsm_set_bits(a, 504, 5, value); }
#define RSM_CM_LAP_PRIVATE_DATA_SIZE 168
static inline uint8_t *rsm_cm_lap_private_data(const void *a) { return rsm_bytes_at(a, 64); }

/* cm::AlternatePathResponse */
#define RSM_CM_APR_SIZE 232
static inline uint32_t rsm_cm_apr_local_id(const void *a) { return (uint32_t)rsm_bits(a, 0, 32); }
static inline void rsm_cm_apr_set_local_id(void *a, uint32_t value) { rsm_set_bits(a, 0, 32, value); }
static inline uint32_t rsm_cm_apr_remote_id(const void *a) { return (uint32_t)rsm_bits(a, 32, 32); }
static inline void rsm_cm_apr_set_remote_id(void *a, uint32_t value) { rsm_set_bits(a, 32, 32, value); }
static inline uint8_t rsm_cm_apr_info_length(const void *a) { return (uint8_t)rsm_bits(a, 64, 8); }
static inline void rsm_cm_apr_set_info_length(void *a, uint8_t value) { rsm_set_bits(a, 64, 8, value); }
static inline uint8_t rsm_cm_apr_status(const void *a) { return (uint8_t)rsm_bits(a, 72, 8); }
static inline void rsm_cm_apr_set_status(void *a, uint8_t value) { rsm_set_bits(a, 72, 8, value); }
#define RSM_CM_APR_INFO_SIZE 72
static inline uint8_t *rsm_cm_apr_info(const void *a) { return rsm_bytes_at(a, 12); }
#define RSM_CM_APR_PRIVATE_DATA_SIZE 148
static inline uint8_t *rsm_cm_apr_private_data(const void *a) { return rsm_bytes_at(a, 84); }

/* NodeRecord */
#define RSM_NODE_RECORD_SIZE 108
static inline uint16_t rsm_node_record_lid(const void *a) { return (uint16_t)rsm_bits(a, 0, 16); }
static inline void rsm_node_record_set_lid(void *a, uint16_t value) { rsm_set_bits(a, 0, 16, value); }
#define RSM_NODE_RECORD_INFO_SIZE 40
static inline uint8_t *rsm_node_record_info(const void *a) { return rsm_bytes_at(a, 4); }
#define RSM_NODE_RECORD_DESCRIPTION_SIZE 64
static inline uint8_t *rsm_node_record_description(const void *a) { return rsm_bytes_at(a, 44); }
#define RSM_NODE_RECORD_BY_LID UINT64_C(0x1)
#define RSM_NODE_RECORD_BY_DESCRIPTION UINT64_C(0x4000)
#define RSM_NODE_RECORD_BY_INFO_BASE_VERSION UINT64_C(0x4)
#define RSM_NODE_RECORD_BY_INFO_CLASS_VERSION UINT64_C(0x8)
#define RSM_NODE_RECORD_BY_INFO_NODE_TYPE UINT64_C(0x10)
#define RSM_NODE_RECORD_BY_INFO_PORT_COUNT UINT64_C(0x20)
#define RSM_NODE_RECORD_BY_INFO_SYSTEM_GUID UINT64_C(0x40)
#define RSM_NODE_RECORD_BY_INFO_NODE_GUID UINT64_C(0x80)
#define RSM_NODE_RECORD_BY_INFO_PORT_GUID UINT64_C(0x100)
#define RSM_NODE_RECORD_BY_INFO_PARTITION_CAP UINT64_C(0x200)
#define RSM_NODE_RECORD_BY_INFO_DEVICE_ID UINT64_C(0x400)
#define RSM_NODE_RECORD_BY_INFO_REVISION UINT64_C(0x800)
#define RSM_NODE_RECORD_BY_INFO_LOCAL_PORT UINT64_C(0x1000)
#define RSM_NODE_RECORD_BY_INFO_VENDOR_ID UINT64_C(0x2000)

/* PortInfoRecord */
#define RSM_PORT_INFO_RECORD_SIZE 68
static inline uint16_t rsm_port_info_record_lid(const void *a) { return (uint16_t)rsm_bits(a, 0, 16); }
static inline void rsm_port_info_record_set_lid(void *a, uint16_t value) { rsm_set_bits(a, 0, 16, value); }
static inline uint8_t rsm_port_info_record_port(const void *a) { return (uint8_t)rsm_bits(a, 16, 8); }
static inline void rsm_port_info_record_set_port(void *a, uint8_t value) { rsm_set_bits(a, 16, 8, value); }
static inline uint8_t rsm_port_info_record_options(const void *a) { return (uint8_t)rsm_bits(a, 24, 8); }
static inline void rsm_port_info_record_set_options(void *a, uint8_t value) { rsm_set_bits(a, 24, 8, value); }
#define RSM_PORT_INFO_RECORD_INFO_SIZE 64
static inline uint8_t *rsm_port_info_record_info(const void *a) { return rsm_bytes_at(a, 4); }
#define RSM_PORT_INFO_RECORD_BY_LID UINT64_C(0x1)
#define RSM_PORT_INFO_RECORD_BY_PORT UINT64_C(0x2)
#define RSM_PORT_INFO_RECORD_BY_OPTIONS UINT64_C(0x4)
#define RSM_PORT_INFO_RECORD_BY_INFO_M_KEY UINT64_C(0x8)
#define RSM_PORT_INFO_RECORD_BY_INFO_GID_PREFIX UINT64_C(0x10)
#define RSM_PORT_INFO_RECORD_BY_INFO_LID UINT64_C(0x20)
#define RSM_PORT_INFO_RECORD_BY_INFO_MASTER_SM_LID UINT64_C(0x40)
#define RSM_PORT_INFO_RECORD_BY_INFO_CAPABILITIES UINT64_C(0x80)
#define RSM_PORT_INFO_RECORD_BY_INFO_DIAG_CODE UINT64_C(0x100)
#define RSM_PORT_INFO_RECORD_BY_INFO_M_KEY_LEASE_PERIOD UINT64_C(0x200)
#define RSM_PORT_INFO_RECORD_BY_INFO_LOCAL_PORT UINT64_C(0x400)
#define RSM_PORT_INFO_RECORD_BY_INFO_WIDTH_ENABLED UINT64_C(0x800)
#define RSM_PORT_INFO_RECORD_BY_INFO_WIDTH_SUPPORTED UINT64_C(0x1000)
#define RSM_PORT_INFO_RECORD_BY_INFO_WIDTH_ACTIVE UINT64_C(0x2000)
#define RSM_PORT_INFO_RECORD_BY_INFO_SPEED_SUPPORTED UINT64_C(0x4000)
#define RSM_PORT_INFO_RECORD_BY_INFO_STATE UINT64_C(0x8000)
#define RSM_PORT_INFO_RECORD_BY_INFO_PHYSICAL_STATE UINT64_C(0x10000)
#define RSM_PORT_INFO_RECORD_BY_INFO_LINK_DOWN_DEFAULT_STATE UINT64_C(0x20000)
#define RSM_PORT_INFO_RECORD_BY_INFO_M_KEY_PROTECTION UINT64_C(0x40000)
#define RSM_PORT_INFO_RECORD_BY_INFO_LMC UINT64_C(0x100000)
#define RSM_PORT_INFO_RECORD_BY_INFO_SPEED_ACTIVE UINT64_C(0x200000)
#define RSM_PORT_INFO_RECORD_BY_INFO_SPEED_ENABLED UINT64_C(0x400000)
#define RSM_PORT_INFO_RECORD_BY_INFO_NEIGHBOR_MTU UINT64_C(0x800000)
#define RSM_PORT_INFO_RECORD_BY_INFO_MASTER_SM_SL UINT64_C(0x1000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_VL_CAP UINT64_C(0x2000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_INIT_TYPE UINT64_C(0x4000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_VL_HIGH_LIMIT UINT64_C(0x8000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_VL_ARBITRATION_HIGH_CAP UINT64_C(0x10000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_VL_ARBITRATION_LOW_CAP UINT64_C(0x20000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_INIT_TYPE_REPLY UINT64_C(0x40000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_MTU_CAP UINT64_C(0x80000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_VL_STALL_COUNT UINT64_C(0x100000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_HOQ_LIFE UINT64_C(0x200000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_OPERATIONAL_VLS UINT64_C(0x400000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_ENFORCE_INBOUND UINT64_C(0x800000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_ENFORCE_OUTBOUND UINT64_C(0x1000000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_FILTER_RAW_INBOUND UINT64_C(0x2000000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_FILTER_RAW_OUTBOUND UINT64_C(0x4000000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_M_KEY_VIOLATIONS UINT64_C(0x8000000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_P_KEY_VIOLATIONS UINT64_C(0x10000000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_Q_KEY_VIOLATIONS UINT64_C(0x20000000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_GUID_CAP UINT64_C(0x40000000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_CLIENT_REREGISTER UINT64_C(0x80000000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_MULTICAST_PKEY_TRAP_SUPPRESSION UINT64_C(0x100000000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_SUBNET_TIMEOUT UINT64_C(0x200000000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_RESPONSE_TIME UINT64_C(0x800000000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_LOCAL_PHY_ERRORS UINT64_C(0x1000000000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_OVERRUN_ERRORS UINT64_C(0x2000000000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_MAX_CREDIT_HINT UINT64_C(0x4000000000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_SPEED_EXT2_ACTIVE UINT64_C(0x8000000000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_SPEED_EXT2_SUPPORTED UINT64_C(0x8000000000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_SPEED_EXT2_ENABLED UINT64_C(0x8000000000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_ROUND_TRIP_LATENCY UINT64_C(0x10000000000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_CAPABILITIES2 UINT64_C(0x20000000000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_SPEED_EXT_ACTIVE UINT64_C(0x40000000000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_SPEED_EXT_SUPPORTED UINT64_C(0x80000000000000)
#define RSM_PORT_INFO_RECORD_BY_INFO_SPEED_EXT_ENABLED UINT64_C(0x200000000000000)

/* LinkRecord */
#define RSM_LINK_RECORD_SIZE 6
static inline uint16_t rsm_link_record_from_lid(const void *a) { return (uint16_t)rsm_bits(a, 0, 16); }
static inline void rsm_link_record_set_from_lid(void *a, uint16_t value) { rsm_set_bits(a, 0, 16, value); }
static inline uint8_t rsm_link_record_from_port(const void *a) { return (uint8_t)rsm_bits(a, 16, 8); }
static inline void rsm_link_record_set_from_port(void *a, uint8_t value) { rsm_set_bits(a, 16, 8, value); }
static inline uint8_t rsm_link_record_to_port(const void *a) { return (uint8_t)rsm_bits(a, 24, 8); }
static inline void rsm_link_record_set_to_port(void *a, uint8_t value) { rsm_set_bits(a, 24, 8, value); }
static inline uint16_t rsm_link_record_to_lid(const void *a) { return (uint16_t)rsm_bits(a, 32, 16); }
static inline void rsm_link_record_set_to_lid(void *a, uint16_t value) { rsm_set_bits(a, 32, 16, value); }
#define RSM_LINK_RECORD_BY_FROM_LID UINT64_C(0x1)
#define RSM_LINK_RECORD_BY_FROM_PORT UINT64_C(0x2)
#define RSM_LINK_RECORD_BY_TO_PORT UINT64_C(0x4)
#define RSM_LINK_RECORD_BY_TO_LID UINT64_C(0x8)

/* SwitchInfoRecord */
#define RSM_SWITCH_INFO_RECORD_SIZE 24
static inline uint16_t rsm_switch_info_record_lid(const void *a) { return (uint16_t)rsm_bits(a, 0, 16); }
static inline void rsm_switch_info_record_set_lid(void *a, uint16_t value) { rsm_set_bits(a, 0, 16, value); }
#define RSM_SWITCH_INFO_RECORD_INFO_SIZE 20
static inline uint8_t *rsm_switch_info_record_info(const void *a) { return rsm_bytes_at(a, 4); }
#define RSM_SWITCH_INFO_RECORD_BY_LID UINT64_C(0x1)
#define RSM_SWITCH_INFO_RECORD_BY_INFO_LINEAR_FDB_CAP UINT64_C(0x4)
#define RSM_SWITCH_INFO_RECORD_BY_INFO_RANDOM_FDB_CAP UINT64_C(0x8)
#define RSM_SWITCH_INFO_RECORD_BY_INFO_MULTICAST_FDB_CAP UINT64_C(0x10)
#define RSM_SWITCH_INFO_RECORD_BY_INFO_LINEAR_FDB_TOP UINT64_C(0x20)
#define RSM_SWITCH_INFO_RECORD_BY_INFO_DEFAULT_PORT UINT64_C(0x40)
#define RSM_SWITCH_INFO_RECORD_BY_INFO_DEFAULT_MULTICAST_PRIMARY_PORT UINT64_C(0x80)
#define RSM_SWITCH_INFO_RECORD_BY_INFO_DEFAULT_MULTICAST_NOT_PRIMARY_PORT UINT64_C(0x100)
#define RSM_SWITCH_INFO_RECORD_BY_INFO_LIFE_TIME UINT64_C(0x200)
#define RSM_SWITCH_INFO_RECORD_BY_INFO_PORT_STATE_CHANGE UINT64_C(0x400)
#define RSM_SWITCH_INFO_RECORD_BY_INFO_OPTIMIZED_SL_TO_VL UINT64_C(0x800)
#define RSM_SWITCH_INFO_RECORD_BY_INFO_LIDS_PER_PORT UINT64_C(0x1000)
#define RSM_SWITCH_INFO_RECORD_BY_INFO_PARTITION_ENFORCEMENT_CAP UINT64_C(0x2000)
#define RSM_SWITCH_INFO_RECORD_BY_INFO_INBOUND_ENFORCEMENT_CAP UINT64_C(0x4000)
#define RSM_SWITCH_INFO_RECORD_BY_INFO_OUTBOUND_ENFORCEMENT_CAP UINT64_C(0x8000)
#define RSM_SWITCH_INFO_RECORD_BY_INFO_FILTER_RAW_INBOUND_CAP UINT64_C(0x10000)
#define RSM_SWITCH_INFO_RECORD_BY_INFO_FILTER_RAW_OUTBOUND_CAP UINT64_C(0x20000)
#define RSM_SWITCH_INFO_RECORD_BY_INFO_ENHANCED_PORT0 UINT64_C(0x40000)
#define RSM_SWITCH_INFO_RECORD_BY_INFO_MULTICAST_FDB_TOP UINT64_C(0x100000)

/* LinearForwardingRecord */
#define RSM_LINEAR_FORWARDING_RECORD_SIZE 72
static inline uint16_t rsm_linear_forwarding_record_lid(const void *a) { return (uint16_t)rsm_bits(a, 0, 16); }
static inline void rsm_linear_forwarding_record_set_lid(void *a, uint16_t value) { rsm_set_bits(a, 0, 16, value); }
static inline uint16_t rsm_linear_forwarding_record_block(const void *a) { return (uint16_t)rsm_bits(a, 16, 16); }
static inline void rsm_linear_forwarding_record_set_block(void *a, uint16_t value) { rsm_set_bits(a, 16, 16, value); }
#define RSM_LINEAR_FORWARDING_RECORD_PORTS_SIZE 64
static inline uint8_t *rsm_linear_forwarding_record_ports(const void *a) { return rsm_bytes_at(a, 8); }
#define RSM_LINEAR_FORWARDING_RECORD_BY_LID UINT64_C(0x1)
#define RSM_LINEAR_FORWARDING_RECORD_BY_BLOCK UINT64_C(0x2)
#define RSM_LINEAR_FORWARDING_RECORD_BY_PORTS UINT64_C(0x8)

/* MulticastForwardingRecord */
#define RSM_MULTICAST_FORWARDING_RECORD_SIZE 72
static inline uint16_t rsm_multicast_forwarding_record_lid(const void *a) { return (uint16_t)rsm_bits(a, 0, 16); }
static inline void rsm_multicast_forwarding_record_set_lid(void *a, uint16_t value) { rsm_set_bits(a, 0, 16, value); }
static inline uint8_t rsm_multicast_forwarding_record_position(const void *a) { return (uint8_t)rsm_bits(a, 16, 4); }
static inline void rsm_multicast_forwarding_record_set_position(void *a, uint8_t value) { rsm_set_bits(a, 16, 4, value); }
static inline uint16_t rsm_multicast_forwarding_record_block(const void *a) { return (uint16_t)rsm_bits(a, 23, 9); }
static inline void rsm_multicast_forwarding_record_set_block(void *a, uint16_t value) { rsm_set_bits(a, 23, 9, value); }
#define RSM_MULTICAST_FORWARDING_RECORD_MASKS_SIZE 64
static inline uint8_t *rsm_multicast_forwarding_record_masks(const void *a) { return rsm_bytes_at(a, 8); }
#define RSM_MULTICAST_FORWARDING_RECORD_BY_LID UINT64_C(0x1)
#define RSM_MULTICAST_FORWARDING_RECORD_BY_POSITION UINT64_C(0x2)
#define RSM_MULTICAST_FORWARDING_RECORD_BY_BLOCK UINT64_C(0x8)
#define RSM_MULTICAST_FORWARDING_RECORD_BY_MASKS UINT64_C(0x20)

/* SlToVlRecord */
#define RSM_SL_TO_VL_RECORD_SIZE 16
static inline uint16_t rsm_sl_to_vl_record_lid(const void *a) { return (uint16_t)rsm_bits(a, 0, 16); }
static inline void rsm_sl_to_vl_record_set_lid(void *a, uint16_t value) { rsm_set_bits(a, 0, 16, value); }
static inline uint8_t rsm_sl_to_vl_record_input_port(const void *a) { return (uint8_t)rsm_bits(a, 16, 8); }
static inline void rsm_sl_to_vl_record_set_input_port(void *a, uint8_t value) { rsm_set_bits(a, 16, 8, value); }
static inline uint8_t rsm_sl_to_vl_record_output_port(const void *a) { return (uint8_t)rsm_bits(a, 24, 8); }
static inline void rsm_sl_to_vl_record_set_output_port(void *a, uint8_t value) { rsm_set_bits(a, 24, 8, value); }
#define RSM_SL_TO_VL_RECORD_LANES_SIZE 8
static inline uint8_t *rsm_sl_to_vl_record_lanes(const void *a) { return rsm_bytes_at(a, 8); }
#define RSM_SL_TO_VL_RECORD_BY_LID UINT64_C(0x1)
#define RSM_SL_TO_VL_RECORD_BY_INPUT_PORT UINT64_C(0x2)
#define RSM_SL_TO_VL_RECORD_BY_OUTPUT_PORT UINT64_C(0x4)
#define RSM_SL_TO_VL_RECORD_BY_LANES UINT64_C(0x10)

/* VlArbitrationRecord */
#define RSM_VL_ARBITRATION_RECORD_SIZE 72
static inline uint16_t rsm_vl_arbitration_record_lid(const void *a) { return (uint16_t)rsm_bits(a, 0, 16); }
static inline void rsm_vl_arbitration_record_set_lid(void *a, uint16_t value) { rsm_set_bits(a, 0, 16, value); }
static inline uint8_t rsm_vl_arbitration_record_port(const void *a) { return (uint8_t)rsm_bits(a, 16, 8); }
static inline void rsm_vl_arbitration_record_set_port(void *a, uint8_t value) { rsm_set_bits(a, 16, 8, value); }
static inline uint8_t rsm_vl_arbitration_record_block(const void *a) { return (uint8_t)rsm_bits(a, 24, 8); }
static inline void rsm_vl_arbitration_record_set_block(void *a, uint8_t value) { rsm_set_bits(a, 24, 8, value); }
#define RSM_VL_ARBITRATION_RECORD_TABLE_SIZE 64
static inline uint8_t *rsm_vl_arbitration_record_table(const void *a) { return rsm_bytes_at(a, 8); }
#define RSM_VL_ARBITRATION_RECORD_BY_LID UINT64_C(0x1)
#define RSM_VL_ARBITRATION_RECORD_BY_PORT UINT64_C(0x2)
#define RSM_VL_ARBITRATION_RECORD_BY_BLOCK UINT64_C(0x4)
#define RSM_VL_ARBITRATION_RECORD_BY_TABLE UINT64_C(0x10)

/* PKeyTableRecord */
#define RSM_PKEY_TABLE_RECORD_SIZE 72
static inline uint16_t rsm_pkey_table_record_lid(const void *a) { return (uint16_t)rsm_bits(a, 0, 16); }
static inline void rsm_pkey_table_record_set_lid(void *a, uint16_t value) { rsm_set_bits(a, 0, 16, value); }
static inline uint16_t rsm_pkey_table_record_block(const void *a) { return (uint16_t)rsm_bits(a, 16, 16); }
static inline void rsm_pkey_table_record_set_block(void *a, uint16_t value) { rsm_set_bits(a, 16, 16, value); }
static inline uint8_t rsm_pkey_table_record_port(const void *a) { return (uint8_t)rsm_bits(a, 32, 8); }
static inline void rsm_pkey_table_record_set_port(void *a, uint8_t value) { rsm_set_bits(a, 32, 8, value); }
#define RSM_PKEY_TABLE_RECORD_KEYS_SIZE 64
static inline uint8_t *rsm_pkey_table_record_keys(const void *a) { return rsm_bytes_at(a, 8); }
#define RSM_PKEY_TABLE_RECORD_BY_LID UINT64_C(0x1)
#define RSM_PKEY_TABLE_RECORD_BY_BLOCK UINT64_C(0x2)
#define RSM_PKEY_TABLE_RECORD_BY_PORT UINT64_C(0x4)
#define RSM_PKEY_TABLE_RECORD_BY_KEYS UINT64_C(0x10)

/* GuidInfoRecord */
#define RSM_GUID_INFO_RECORD_SIZE 72
static inline uint16_t rsm_guid_info_record_lid(const void *a) { return (uint16_t)rsm_bits(a, 0, 16); }
static inline void rsm_guid_info_record_set_lid(void *a, uint16_t value) { rsm_set_bits(a, 0, 16, value); }
static inline uint8_t rsm_guid_info_record_block(const void *a) { return (uint8_t)rsm_bits(a, 16, 8); }
static inline void rsm_guid_info_record_set_block(void *a, uint8_t value) { rsm_set_bits(a, 16, 8, value); }
#define RSM_GUID_INFO_RECORD_GUIDS_SIZE 64
static inline uint8_t *rsm_guid_info_record_guids(const void *a) { return rsm_bytes_at(a, 8); }
#define RSM_GUID_INFO_RECORD_BY_LID UINT64_C(0x1)
#define RSM_GUID_INFO_RECORD_BY_BLOCK UINT64_C(0x2)
#define RSM_GUID_INFO_RECORD_BY_GUIDS UINT64_C(0xff0)

/* SmInfoRecord */
#define RSM_SM_INFO_RECORD_SIZE 25
static inline uint16_t rsm_sm_info_record_lid(const void *a) { return (uint16_t)rsm_bits(a, 0, 16); }
static inline void rsm_sm_info_record_set_lid(void *a, uint16_t value) { rsm_set_bits(a, 0, 16, value); }
#define RSM_SM_INFO_RECORD_INFO_SIZE 21
static inline uint8_t *rsm_sm_info_record_info(const void *a) { return rsm_bytes_at(a, 4); }
#define RSM_SM_INFO_RECORD_BY_LID UINT64_C(0x1)
#define RSM_SM_INFO_RECORD_BY_INFO_GUID UINT64_C(0x4)
#define RSM_SM_INFO_RECORD_BY_INFO_SM_KEY UINT64_C(0x8)
#define RSM_SM_INFO_RECORD_BY_INFO_ACTIVITY_COUNT UINT64_C(0x10)
#define RSM_SM_INFO_RECORD_BY_INFO_PRIORITY UINT64_C(0x20)
#define RSM_SM_INFO_RECORD_BY_INFO_STATE UINT64_C(0x40)

/* PathRecord */
#define RSM_PATH_RECORD_SIZE 64
static inline uint64_t rsm_path_record_service_id(const void *a) { return (uint64_t)rsm_bits(a, 0, 64); }
static inline void rsm_path_record_set_service_id(void *a, uint64_t value) { rsm_set_bits(a, 0, 64, value); }
#define RSM_PATH_RECORD_DESTINATION_GID_SIZE 16
static inline uint8_t *rsm_path_record_destination_gid(const void *a) { return rsm_bytes_at(a, 8); }
#define RSM_PATH_RECORD_SOURCE_GID_SIZE 16
static inline uint8_t *rsm_path_record_source_gid(const void *a) { return rsm_bytes_at(a, 24); }
static inline uint16_t rsm_path_record_destination_lid(const void *a) { return (uint16_t)rsm_bits(a, 320, 16); }
static inline void rsm_path_record_set_destination_lid(void *a, uint16_t value) { rsm_set_bits(a, 320, 16, value); }
static inline uint16_t rsm_path_record_source_lid(const void *a) { return (uint16_t)rsm_bits(a, 336, 16); }
static inline void rsm_path_record_set_source_lid(void *a, uint16_t value) { rsm_set_bits(a, 336, 16, value); }
static inline uint8_t rsm_path_record_raw_traffic(const void *a) { return (uint8_t)rsm_bits(a, 352, 1); }
static inline void rsm_path_record_set_raw_traffic(void *a, uint8_t value) { rsm_set_bits(a, 352, 1, value); }
static inline uint32_t rsm_path_record_flow_label(const void *a) { return (uint32_t)rsm_bits(a, 356, 20); }
static inline void rsm_path_record_set_flow_label(void *a, uint32_t value) { rsm_set_bits(a, 356, 20, value); }
static inline uint8_t rsm_path_record_hop_limit(const void *a) { return (uint8_t)rsm_bits(a, 376, 8); }
static inline void rsm_path_record_set_hop_limit(void *a, uint8_t value) { rsm_set_bits(a, 376, 8, value); }
static inline uint8_t rsm_path_record_traffic_class(const void *a) { return (uint8_t)rsm_bits(a, 384, 8); }
static inline void rsm_path_record_set_traffic_class(void *a, uint8_t value) { rsm_set_bits(a, 384, 8, value); }
static inline uint8_t rsm_path_record_reversible(const void *a) { return (uint8_t)rsm_bits(a, 392, 1); }
static inline void rsm_path_record_set_reversible(void *a, uint8_t value) { rsm_set_bits(a, 392, 1, value); }
static inline uint8_t rsm_path_record_path_count(const void *a) { return (uint8_t)rsm_bits(a, 393, 7); }
static inline void rsm_path_record_set_path_count(void *a, uint8_t value) { rsm_set_bits(a, 393, 7, value); }
static inline uint16_t rsm_path_record_pkey(const void *a) { return (uint16_t)rsm_bits(a, 400, 16); }
static inline void rsm_path_record_set_pkey(void *a, uint16_t value) { rsm_set_bits(a, 400, 16, value); }
static inline uint16_t rsm_path_record_qos_class(const void *a) { return (uint16_t)rsm_bits(a, 416, 12); }
static inline void rsm_path_record_set_qos_class(void *a, uint16_t value) { rsm_set_bits(a, 416, 12, value); }
static inline uint8_t rsm_path_record_sl(const void *a) { return (uint8_t)rsm_bits(a, 428, 4); }
static inline void rsm_path_record_set_sl(void *a, uint8_t value) { rsm_set_bits(a, 428, 4, value); }
static inline uint8_t rsm_path_record_mtu_selector(const void *a) { return (uint8_t)rsm_bits(a, 432, 2); }
static inline void rsm_path_record_set_mtu_selector(void *a, uint8_t value) { rsm_set_bits(a, 432, 2, value); }
static inline uint8_t rsm_path_record_mtu(const void *a) { return (uint8_t)rsm_bits(a, 434, 6); }
static inline void rsm_path_record_set_mtu(void *a, uint8_t value) { rsm_set_bits(a, 434, 6, value); }
static inline uint8_t rsm_path_record_rate_selector(const void *a) { return (uint8_t)rsm_bits(a, 440, 2); }
static inline void rsm_path_record_set_rate_selector(void *a, uint8_t value) { rsm_set_bits(a, 440, 2, value); }
static inline uint8_t rsm_path_record_rate(const void *a) { return (uint8_t)rsm_bits(a, 442, 6); }
static inline void rsm_path_record_set_rate(void *a, uint8_t value) { rsm_set_bits(a, 442, 6, value); }
static inline uint8_t rsm_path_record_lifetime_selector(const void *a) { return (uint8_t)rsm_bits(a, 448, 2); }
static inline void rsm_path_record_set_lifetime_selector(void *a, uint8_t value) { rsm_set_bits(a, 448, 2, value); }
static inline uint8_t rsm_path_record_lifetime(const void *a) { return (uint8_t)rsm_bits(a, 450, 6); }
static inline void rsm_path_record_set_lifetime(void *a, uint8_t value) { rsm_set_bits(a, 450, 6, value); }
static inline uint8_t rsm_path_record_preference(const void *a) { return (uint8_t)rsm_bits(a, 456, 8); }
static inline void rsm_path_record_set_preference(void *a, uint8_t value) { rsm_set_bits(a, 456, 8, value); }
#define RSM_PATH_RECORD_BY_SERVICE_ID UINT64_C(0x3)
#define RSM_PATH_RECORD_BY_DESTINATION_GID UINT64_C(0x4)
#define RSM_PATH_RECORD_BY_SOURCE_GID UINT64_C(0x8)
#define RSM_PATH_RECORD_BY_DESTINATION_LID UINT64_C(0x10)
#define RSM_PATH_RECORD_BY_SOURCE_LID UINT64_C(0x20)
#define RSM_PATH_RECORD_BY_RAW_TRAFFIC UINT64_C(0x40)
#define RSM_PATH_RECORD_BY_FLOW_LABEL UINT64_C(0x100)
#define RSM_PATH_RECORD_BY_HOP_LIMIT UINT64_C(0x200)
#define RSM_PATH_RECORD_BY_TRAFFIC_CLASS UINT64_C(0x400)
#define RSM_PATH_RECORD_BY_REVERSIBLE UINT64_C(0x800)
#define RSM_PATH_RECORD_BY_PATH_COUNT UINT64_C(0x1000)
#define RSM_PATH_RECORD_BY_PKEY UINT64_C(0x2000)
#define RSM_PATH_RECORD_BY_QOS_CLASS UINT64_C(0x4000)
#define RSM_PATH_RECORD_BY_SL UINT64_C(0x8000)
#define RSM_PATH_RECORD_BY_MTU_SELECTOR UINT64_C(0x10000)
#define RSM_PATH_RECORD_BY_MTU UINT64_C(0x20000)
#define RSM_PATH_RECORD_BY_RATE_SELECTOR UINT64_C(0x40000)
#define RSM_PATH_RECORD_BY_RATE UINT64_C(0x80000)
#define RSM_PATH_RECORD_BY_LIFETIME_SELECTOR UINT64_C(0x100000)
#define RSM_PATH_RECORD_BY_LIFETIME UINT64_C(0x200000)
#define RSM_PATH_RECORD_BY_PREFERENCE UINT64_C(0x400000)

/* MultiPathRecord */
#define RSM_MULTI_PATH_RECORD_SIZE 24
static inline uint8_t rsm_multi_path_record_raw_traffic(const void *a) { return (uint8_t)rsm_bits(a, 0, 1); }
static inline void rsm_multi_path_record_set_raw_traffic(void *a, uint8_t value) { rsm_set_bits(a, 0, 1, value); }
static inline uint32_t rsm_multi_path_record_flow_label(const void *a) { return (uint32_t)rsm_bits(a, 4, 20); }
static inline void rsm_multi_path_record_set_flow_label(void *a, uint32_t value) { rsm_set_bits(a, 4, 20, value); }
static inline uint8_t rsm_multi_path_record_hop_limit(const void *a) { return (uint8_t)rsm_bits(a, 24, 8); }
static inline void rsm_multi_path_record_set_hop_limit(void *a, uint8_t value) { rsm_set_bits(a, 24, 8, value); }
static inline uint8_t rsm_multi_path_record_traffic_class(const void *a) { return (uint8_t)rsm_bits(a, 32, 8); }
static inline void rsm_multi_path_record_set_traffic_class(void *a, uint8_t value) { rsm_set_bits(a, 32, 8, value); }
static inline uint8_t rsm_multi_path_record_reversible(const void *a) { return (uint8_t)rsm_bits(a, 40, 1); }
static inline void rsm_multi_path_record_set_reversible(void *a, uint8_t value) { rsm_set_bits(a, 40, 1, value); }
static inline uint8_t rsm_multi_path_record_path_count(const void *a) { return (uint8_t)rsm_bits(a, 41, 7); }
static inline void rsm_multi_path_record_set_path_count(void *a, uint8_t value) { rsm_set_bits(a, 41, 7, value); }
static inline uint16_t rsm_multi_path_record_pkey(const void *a) { return (uint16_t)rsm_bits(a, 48, 16); }
static inline void rsm_multi_path_record_set_pkey(void *a, uint16_t value) { rsm_set_bits(a, 48, 16, value); }
static inline uint16_t rsm_multi_path_record_qos_class(const void *a) { return (uint16_t)rsm_bits(a, 64, 12); }
static inline void rsm_multi_path_record_set_qos_class(void *a, uint16_t value) { rsm_set_bits(a, 64, 12, value); }
static inline uint8_t rsm_multi_path_record_sl(const void *a) { return (uint8_t)rsm_bits(a, 76, 4); }
static inline void rsm_multi_path_record_set_sl(void *a, uint8_t value) { rsm_set_bits(a, 76, 4, value); }
static inline uint8_t rsm_multi_path_record_mtu_selector(const void *a) { return (uint8_t)rsm_bits(a, 80, 2); }
static inline void rsm_multi_path_record_set_mtu_selector(void *a, uint8_t value) { rsm_set_bits(a, 80, 2, value); }
static inline uint8_t rsm_multi_path_record_mtu(const void *a) { return (uint8_t)rsm_bits(a, 82, 6); }
static inline void rsm_multi_path_record_set_mtu(void *a, uint8_t value) { rsm_set_bits(a, 82, 6, value); }
static inline uint8_t rsm_multi_path_record_rate_selector(const void *a) { return (uint8_t)rsm_bits(a, 88, 2); }
static inline void rsm_multi_path_record_set_rate_selector(void *a, uint8_t value) { rsm_set_bits(a, 88, 2, value); }
static inline uint8_t rsm_multi_path_record_rate(const void *a) { return (uint8_t)rsm_bits(a, 90, 6); }
static inline void rsm_multi_path_record_set_rate(void *a, uint8_t value) { rsm_set_bits(a, 90, 6, value); }
static inline uint8_t rsm_multi_path_record_lifetime_selector(const void *a) { return (uint8_t)rsm_bits(a, 96, 2); }
static inline void rsm_multi_path_record_set_lifetime_selector(void *a, uint8_t value) { rsm_set_bits(a, 96, 2, value); }
static inline uint8_t rsm_multi_path_record_lifetime(const void *a) { return (uint8_t)rsm_bits(a, 98, 6); }
static inline void rsm_multi_path_record_set_lifetime(void *a, uint8_t value) { rsm_set_bits(a, 98, 6, value); }
static inline uint8_t rsm_multi_path_record_service_id_high(const void *a) { return (uint8_t)rsm_bits(a, 104, 8); }
static inline void rsm_multi_path_record_set_service_id_high(void *a, uint8_t value) { rsm_set_bits(a, 104, 8, value); }
static inline uint8_t rsm_multi_path_record_independence(const void *a) { return (uint8_t)rsm_bits(a, 112, 2); }
static inline void rsm_multi_path_record_set_independence(void *a, uint8_t value) { rsm_set_bits(a, 112, 2, value); }
static inline uint8_t rsm_multi_path_record_source_count(const void *a) { return (uint8_t)rsm_bits(a, 120, 8); }
static inline void rsm_multi_path_record_set_source_count(void *a, uint8_t value) { rsm_set_bits(a, 120, 8, value); }
static inline uint8_t rsm_multi_path_record_destination_count(const void *a) { return (uint8_t)rsm_bits(a, 128, 8); }
static inline void rsm_multi_path_record_set_destination_count(void *a, uint8_t value) { rsm_set_bits(a, 128, 8, value); }
static inline uint64_t rsm_multi_path_record_service_id_low(const void *a) { return (uint64_t)rsm_bits(a, 136, 56); }
static inline void rsm_multi_path_record_set_service_id_low(void *a, uint64_t value) { rsm_set_bits(a, 136, 56, value); }
#define RSM_MULTI_PATH_RECORD_BY_RAW_TRAFFIC UINT64_C(0x1)
#define RSM_MULTI_PATH_RECORD_BY_FLOW_LABEL UINT64_C(0x4)
#define RSM_MULTI_PATH_RECORD_BY_HOP_LIMIT UINT64_C(0x8)
#define RSM_MULTI_PATH_RECORD_BY_TRAFFIC_CLASS UINT64_C(0x10)
#define RSM_MULTI_PATH_RECORD_BY_REVERSIBLE UINT64_C(0x20)
#define RSM_MULTI_PATH_RECORD_BY_PATH_COUNT UINT64_C(0x40)
#define RSM_MULTI_PATH_RECORD_BY_PKEY UINT64_C(0x80)
#define RSM_MULTI_PATH_RECORD_BY_QOS_CLASS UINT64_C(0x100)
#define RSM_MULTI_PATH_RECORD_BY_SL UINT64_C(0x200)
#define RSM_MULTI_PATH_RECORD_BY_MTU_SELECTOR UINT64_C(0x400)
#define RSM_MULTI_PATH_RECORD_BY_MTU UINT64_C(0x800)
#define RSM_MULTI_PATH_RECORD_BY_RATE_SELECTOR UINT64_C(0x1000)
#define RSM_MULTI_PATH_RECORD_BY_RATE UINT64_C(0x2000)
#define RSM_MULTI_PATH_RECORD_BY_LIFETIME_SELECTOR UINT64_C(0x4000)
#define RSM_MULTI_PATH_RECORD_BY_LIFETIME UINT64_C(0x8000)
#define RSM_MULTI_PATH_RECORD_BY_SERVICE_ID_HIGH UINT64_C(0x10000)
#define RSM_MULTI_PATH_RECORD_BY_INDEPENDENCE UINT64_C(0x20000)
#define RSM_MULTI_PATH_RECORD_BY_SOURCE_COUNT UINT64_C(0x80000)
#define RSM_MULTI_PATH_RECORD_BY_DESTINATION_COUNT UINT64_C(0x100000)
#define RSM_MULTI_PATH_RECORD_BY_SERVICE_ID_LOW UINT64_C(0x200000)

/* McMemberRecord */
#define RSM_MC_MEMBER_RECORD_SIZE 52
#define RSM_MC_MEMBER_RECORD_MGID_SIZE 16
static inline uint8_t *rsm_mc_member_record_mgid(const void *a) { return rsm_bytes_at(a, 0); }
#define RSM_MC_MEMBER_RECORD_PORT_GID_SIZE 16
static inline uint8_t *rsm_mc_member_record_port_gid(const void *a) { return rsm_bytes_at(a, 16); }
static inline uint32_t rsm_mc_member_record_q_key(const void *a) { return (uint32_t)rsm_bits(a, 256, 32); }
static inline void rsm_mc_member_record_set_q_key(void *a, uint32_t value) { rsm_set_bits(a, 256, 32, value); }
static inline uint16_t rsm_mc_member_record_mlid(const void *a) { return (uint16_t)rsm_bits(a, 288, 16); }
static inline void rsm_mc_member_record_set_mlid(void *a, uint16_t value) { rsm_set_bits(a, 288, 16, value); }
static inline uint8_t rsm_mc_member_record_mtu_selector(const void *a) { return (uint8_t)rsm_bits(a, 304, 2); }
static inline void rsm_mc_member_record_set_mtu_selector(void *a, uint8_t value) { rsm_set_bits(a, 304, 2, value); }
static inline uint8_t rsm_mc_member_record_mtu(const void *a) { return (uint8_t)rsm_bits(a, 306, 6); }
static inline void rsm_mc_member_record_set_mtu(void *a, uint8_t value) { rsm_set_bits(a, 306, 6, value); }
static inline uint8_t rsm_mc_member_record_traffic_class(const void *a) { return (uint8_t)rsm_bits(a, 312, 8); }
static inline void rsm_mc_member_record_set_traffic_class(void *a, uint8_t value) { rsm_set_bits(a, 312, 8, value); }
static inline uint16_t rsm_mc_member_record_pkey(const void *a) { return (uint16_t)rsm_bits(a, 320, 16); }
static inline void rsm_mc_member_record_set_pkey(void *a, uint16_t value) { rsm_set_bits(a, 320, 16, value); }
static inline uint8_t rsm_mc_member_record_rate_selector(const void *a) { return (uint8_t)rsm_bits(a, 336, 2); }
static inline void rsm_mc_member_record_set_rate_selector(void *a, uint8_t value) { rsm_set_bits(a, 336, 2, value); }
static inline uint8_t rsm_mc_member_record_rate(const void *a) { return (uint8_t)rsm_bits(a, 338, 6); }
static inline void rsm_mc_member_record_set_rate(void *a, uint8_t value) { rsm_set_bits(a, 338, 6, value); }
static inline uint8_t rsm_mc_member_record_lifetime_selector(const void *a) { return (uint8_t)rsm_bits(a, 344, 2); }
static inline void rsm_mc_member_record_set_lifetime_selector(void *a, uint8_t value) { rsm_set_bits(a, 344, 2, value); }
static inline uint8_t rsm_mc_member_record_lifetime(const void *a) { return (uint8_t)rsm_bits(a, 346, 6); }
static inline void rsm_mc_member_record_set_lifetime(void *a, uint8_t value) { rsm_set_bits(a, 346, 6, value); }
static inline uint8_t rsm_mc_member_record_sl(const void *a) { return (uint8_t)rsm_bits(a, 352, 4); }
static inline void rsm_mc_member_record_set_sl(void *a, uint8_t value) { rsm_set_bits(a, 352, 4, value); }
static inline uint32_t rsm_mc_member_record_flow_label(const void *a) { return (uint32_t)rsm_bits(a, 356, 20); }
static inline void rsm_mc_member_record_set_flow_label(void *a, uint32_t value) { rsm_set_bits(a, 356, 20, value); }
static inline uint8_t rsm_mc_member_record_hop_limit(const void *a) { return (uint8_t)rsm_bits(a, 376, 8); }
static inline void rsm_mc_member_record_set_hop_limit(void *a, uint8_t value) { rsm_set_bits(a, 376, 8, value); }
static inline uint8_t rsm_mc_member_record_scope(const void *a) { return (uint8_t)rsm_bits(a, 384, 4); }
static inline void rsm_mc_member_record_set_scope(void *a, uint8_t value) { rsm_set_bits(a, 384, 4, value); }
static inline uint8_t rsm_mc_member_record_join_state(const void *a) { return (uint8_t)rsm_bits(a, 388, 4); }
static inline void rsm_mc_member_record_set_join_state(void *a, uint8_t value) { rsm_set_bits(a, 388, 4, value); }
static inline uint8_t rsm_mc_member_record_proxy_join(const void *a) { return (uint8_t)rsm_bits(a, 392, 1); }
static inline void rsm_mc_member_record_set_proxy_join(void *a, uint8_t value) { rsm_set_bits(a, 392, 1, value); }
#define RSM_MC_MEMBER_RECORD_BY_MGID UINT64_C(0x1)
#define RSM_MC_MEMBER_RECORD_BY_PORT_GID UINT64_C(0x2)
#define RSM_MC_MEMBER_RECORD_BY_Q_KEY UINT64_C(0x4)
#define RSM_MC_MEMBER_RECORD_BY_MLID UINT64_C(0x8)
#define RSM_MC_MEMBER_RECORD_BY_MTU_SELECTOR UINT64_C(0x10)
#define RSM_MC_MEMBER_RECORD_BY_MTU UINT64_C(0x20)
#define RSM_MC_MEMBER_RECORD_BY_TRAFFIC_CLASS UINT64_C(0x40)
#define RSM_MC_MEMBER_RECORD_BY_PKEY UINT64_C(0x80)
#define RSM_MC_MEMBER_RECORD_BY_RATE_SELECTOR UINT64_C(0x100)
#define RSM_MC_MEMBER_RECORD_BY_RATE UINT64_C(0x200)
#define RSM_MC_MEMBER_RECORD_BY_LIFETIME_SELECTOR UINT64_C(0x400)
#define RSM_MC_MEMBER_RECORD_BY_LIFETIME UINT64_C(0x800)
#define RSM_MC_MEMBER_RECORD_BY_SL UINT64_C(0x1000)
#define RSM_MC_MEMBER_RECORD_BY_FLOW_LABEL UINT64_C(0x2000)
#define RSM_MC_MEMBER_RECORD_BY_HOP_LIMIT UINT64_C(0x4000)
#define RSM_MC_MEMBER_RECORD_BY_SCOPE UINT64_C(0x8000)
#define RSM_MC_MEMBER_RECORD_BY_JOIN_STATE UINT64_C(0x10000)
#define RSM_MC_MEMBER_RECORD_BY_PROXY_JOIN UINT64_C(0x20000)

/* ServiceRecord */
#define RSM_SERVICE_RECORD_SIZE 176
static inline uint64_t rsm_service_record_service_id(const void *a) { return (uint64_t)rsm_bits(a, 0, 64); }
static inline void rsm_service_record_set_service_id(void *a, uint64_t value) { rsm_set_bits(a, 0, 64, value); }
#define RSM_SERVICE_RECORD_GID_SIZE 16
static inline uint8_t *rsm_service_record_gid(const void *a) { return rsm_bytes_at(a, 8); }
static inline uint16_t rsm_service_record_pkey(const void *a) { return (uint16_t)rsm_bits(a, 192, 16); }
static inline void rsm_service_record_set_pkey(void *a, uint16_t value) { rsm_set_bits(a, 192, 16, value); }
static inline uint32_t rsm_service_record_lease(const void *a) { return (uint32_t)rsm_bits(a, 224, 32); }
static inline void rsm_service_record_set_lease(void *a, uint32_t value) { rsm_set_bits(a, 224, 32, value); }
#define RSM_SERVICE_RECORD_KEY_SIZE 16
static inline uint8_t *rsm_service_record_key(const void *a) { return rsm_bytes_at(a, 32); }
#define RSM_SERVICE_RECORD_NAME_SIZE 64
static inline uint8_t *rsm_service_record_name(const void *a) { return rsm_bytes_at(a, 48); }
#define RSM_SERVICE_RECORD_DATA_SIZE 64
static inline uint8_t *rsm_service_record_data(const void *a) { return rsm_bytes_at(a, 112); }
#define RSM_SERVICE_RECORD_BY_SERVICE_ID UINT64_C(0x1)
#define RSM_SERVICE_RECORD_BY_GID UINT64_C(0x2)
#define RSM_SERVICE_RECORD_BY_PKEY UINT64_C(0x4)
#define RSM_SERVICE_RECORD_BY_LEASE UINT64_C(0x10)
#define RSM_SERVICE_RECORD_BY_KEY UINT64_C(0x20)
#define RSM_SERVICE_RECORD_BY_NAME UINT64_C(0x40)
#define RSM_SERVICE_RECORD_BY_DATA UINT64_C(0x1fffffff80)

/* InformInfoRecord */
#define RSM_INFORM_INFO_RECORD_SIZE 60
#define RSM_INFORM_INFO_RECORD_SUBSCRIBER_SIZE 16
static inline uint8_t *rsm_inform_info_record_subscriber(const void *a) { return rsm_bytes_at(a, 0); }
static inline uint16_t rsm_inform_info_record_number(const void *a) { return (uint16_t)rsm_bits(a, 128, 16); }
static inline void rsm_inform_info_record_set_number(void *a, uint16_t value) { rsm_set_bits(a, 128, 16, value); }
#define RSM_INFORM_INFO_RECORD_INFO_SIZE 36
static inline uint8_t *rsm_inform_info_record_info(const void *a) { return rsm_bytes_at(a, 24); }
#define RSM_INFORM_INFO_RECORD_BY_SUBSCRIBER UINT64_C(0x1)
#define RSM_INFORM_INFO_RECORD_BY_NUMBER UINT64_C(0x2)
#define RSM_INFORM_INFO_RECORD_BY_INFO_GID UINT64_C(0x8)
#define RSM_INFORM_INFO_RECORD_BY_INFO_FIRST_LID UINT64_C(0x10)
#define RSM_INFORM_INFO_RECORD_BY_INFO_LAST_LID UINT64_C(0x20)
#define RSM_INFORM_INFO_RECORD_BY_INFO_IS_GENERIC UINT64_C(0x80)
#define RSM_INFORM_INFO_RECORD_BY_INFO_SUBSCRIBE UINT64_C(0x100)
#define RSM_INFORM_INFO_RECORD_BY_INFO_KIND UINT64_C(0x200)
#define RSM_INFORM_INFO_RECORD_BY_INFO_TRAP UINT64_C(0x400)
#define RSM_INFORM_INFO_RECORD_BY_INFO_QP UINT64_C(0x800)
#define RSM_INFORM_INFO_RECORD_BY_INFO_RESPONSE_TIME UINT64_C(0x2000)
#define RSM_INFORM_INFO_RECORD_BY_INFO_PRODUCER UINT64_C(0x8000)

/* port_counters */
static inline uint16_t rsm_port_counters_symbol_errors(const void *a) { return (uint16_t)rsm_bits(a, 32, 16); }
static inline void rsm_port_counters_set_symbol_errors(void *a, uint16_t value) { rsm_set_bits(a, 32, 16, value); }
static inline uint8_t rsm_port_counters_link_recoveries(const void *a) { return (uint8_t)rsm_bits(a, 48, 8); }
static inline void rsm_port_counters_set_link_recoveries(void *a, uint8_t value) { rsm_set_bits(a, 48, 8, value); }
static inline uint8_t rsm_port_counters_link_downs(const void *a) { return (uint8_t)rsm_bits(a, 56, 8); }
static inline void rsm_port_counters_set_link_downs(void *a, uint8_t value) { rsm_set_bits(a, 56, 8, value); }
static inline uint16_t rsm_port_counters_receive_errors(const void *a) { return (uint16_t)rsm_bits(a, 64, 16); }
static inline void rsm_port_counters_set_receive_errors(void *a, uint16_t value) { rsm_set_bits(a, 64, 16, value); }
static inline uint16_t rsm_port_counters_remote_physical_errors(const void *a) { return (uint16_t)rsm_bits(a, 80, 16); }
static inline void rsm_port_counters_set_remote_physical_errors(void *a, uint16_t value) { rsm_set_bits(a, 80, 16, value); }
static inline uint16_t rsm_port_counters_relay_errors(const void *a) { return (uint16_t)rsm_bits(a, 96, 16); }
static inline void rsm_port_counters_set_relay_errors(void *a, uint16_t value) { rsm_set_bits(a, 96, 16, value); }
static inline uint16_t rsm_port_counters_transmit_discards(const void *a) { return (uint16_t)rsm_bits(a, 112, 16); }
static inline void rsm_port_counters_set_transmit_discards(void *a, uint16_t value) { rsm_set_bits(a, 112, 16, value); }
static inline uint8_t rsm_port_counters_transmit_constraint_errors(const void *a) { return (uint8_t)rsm_bits(a, 128, 8); }
static inline void rsm_port_counters_set_transmit_constraint_errors(void *a, uint8_t value) { rsm_set_bits(a, 128, 8, value); }
static inline uint8_t rsm_port_counters_receive_constraint_errors(const void *a) { return (uint8_t)rsm_bits(a, 136, 8); }
static inline void rsm_port_counters_set_receive_constraint_errors(void *a, uint8_t value) { rsm_set_bits(a, 136, 8, value); }
static inline uint8_t rsm_port_counters_integrity_errors(const void *a) { return (uint8_t)rsm_bits(a, 152, 4); }
static inline void rsm_port_counters_set_integrity_errors(void *a, uint8_t value) { rsm_set_bits(a, 152, 4, value); }
static inline uint8_t rsm_port_counters_buffer_overruns(const void *a) { return (uint8_t)rsm_bits(a, 156, 4); }
static inline void rsm_port_counters_set_buffer_overruns(void *a, uint8_t value) { rsm_set_bits(a, 156, 4, value); }
static inline uint16_t rsm_port_counters_vl15_dropped(const void *a) { return (uint16_t)rsm_bits(a, 176, 16); }
static inline void rsm_port_counters_set_vl15_dropped(void *a, uint16_t value) { rsm_set_bits(a, 176, 16, value); }
static inline uint32_t rsm_port_counters_transmit_data(const void *a) { return (uint32_t)rsm_bits(a, 192, 32); }
static inline void rsm_port_counters_set_transmit_data(void *a, uint32_t value) { rsm_set_bits(a, 192, 32, value); }
static inline uint32_t rsm_port_counters_receive_data(const void *a) { return (uint32_t)rsm_bits(a, 224, 32); }
static inline void rsm_port_counters_set_receive_data(void *a, uint32_t value) { rsm_set_bits(a, 224, 32, value); }
static inline uint32_t rsm_port_counters_transmit_packets(const void *a) { return (uint32_t)rsm_bits(a, 256, 32); }
static inline void rsm_port_counters_set_transmit_packets(void *a, uint32_t value) { rsm_set_bits(a, 256, 32, value); }
static inline uint32_t rsm_port_counters_receive_packets(const void *a) { return (uint32_t)rsm_bits(a, 288, 32); }
static inline void rsm_port_counters_set_receive_packets(void *a, uint32_t value) { rsm_set_bits(a, 288, 32, value); }
static inline uint32_t rsm_port_counters_transmit_wait(const void *a) { return (uint32_t)rsm_bits(a, 320, 32); }
static inline void rsm_port_counters_set_transmit_wait(void *a, uint32_t value) { rsm_set_bits(a, 320, 32, value); }
static inline uint16_t rsm_port_counters_qp1_dropped(const void *a) { return (uint16_t)rsm_bits(a, 160, 16); }
static inline void rsm_port_counters_set_qp1_dropped(void *a, uint16_t value) { rsm_set_bits(a, 160, 16, value); }

/* port_counters_extended */
static inline uint64_t rsm_port_counters_extended_transmit_data(const void *a) { return (uint64_t)rsm_bits(a, 64, 64); }
static inline void rsm_port_counters_extended_set_transmit_data(void *a, uint64_t value) { rsm_set_bits(a, 64, 64, value); }
static inline uint64_t rsm_port_counters_extended_receive_data(const void *a) { return (uint64_t)rsm_bits(a, 128, 64); }
static inline void rsm_port_counters_extended_set_receive_data(void *a, uint64_t value) { rsm_set_bits(a, 128, 64, value); }
static inline uint64_t rsm_port_counters_extended_transmit_packets(const void *a) { return (uint64_t)rsm_bits(a, 192, 64); }
static inline void rsm_port_counters_extended_set_transmit_packets(void *a, uint64_t value) { rsm_set_bits(a, 192, 64, value); }
static inline uint64_t rsm_port_counters_extended_receive_packets(const void *a) { return (uint64_t)rsm_bits(a, 256, 64); }
static inline void rsm_port_counters_extended_set_receive_packets(void *a, uint64_t value) { rsm_set_bits(a, 256, 64, value); }
static inline uint64_t rsm_port_counters_extended_unicast_transmit_packets(const void *a) { return (uint64_t)rsm_bits(a, 320, 64); }
static inline void rsm_port_counters_extended_set_unicast_transmit_packets(void *a, uint64_t value) { rsm_set_bits(a, 320, 64, value); }
static inline uint64_t rsm_port_counters_extended_unicast_receive_packets(const void *a) { return (uint64_t)rsm_bits(a, 384, 64); }
static inline void rsm_port_counters_extended_set_unicast_receive_packets(void *a, uint64_t value) { rsm_set_bits(a, 384, 64, value); }
static inline uint64_t rsm_port_counters_extended_multicast_transmit_packets(const void *a) { return (uint64_t)rsm_bits(a, 448, 64); }
static inline void rsm_port_counters_extended_set_multicast_transmit_packets(void *a, uint64_t value) { rsm_set_bits(a, 448, 64, value); }
static inline uint64_t rsm_port_counters_extended_multicast_receive_packets(const void *a) { return (uint64_t)rsm_bits(a, 512, 64); }
static inline void rsm_port_counters_extended_set_multicast_receive_packets(void *a, uint64_t value) { rsm_set_bits(a, 512, 64, value); }
static inline uint64_t rsm_port_counters_extended_symbol_errors(const void *a) { return (uint64_t)rsm_bits(a, 576, 64); }
static inline void rsm_port_counters_extended_set_symbol_errors(void *a, uint64_t value) { rsm_set_bits(a, 576, 64, value); }
static inline uint64_t rsm_port_counters_extended_link_recoveries(const void *a) { return (uint64_t)rsm_bits(a, 640, 64); }
static inline void rsm_port_counters_extended_set_link_recoveries(void *a, uint64_t value) { rsm_set_bits(a, 640, 64, value); }
static inline uint64_t rsm_port_counters_extended_link_downs(const void *a) { return (uint64_t)rsm_bits(a, 704, 64); }
static inline void rsm_port_counters_extended_set_link_downs(void *a, uint64_t value) { rsm_set_bits(a, 704, 64, value); }
static inline uint64_t rsm_port_counters_extended_receive_errors(const void *a) { return (uint64_t)rsm_bits(a, 768, 64); }
static inline void rsm_port_counters_extended_set_receive_errors(void *a, uint64_t value) { rsm_set_bits(a, 768, 64, value); }
static inline uint64_t rsm_port_counters_extended_remote_physical_errors(const void *a) { return (uint64_t)rsm_bits(a, 832, 64); }
static inline void rsm_port_counters_extended_set_remote_physical_errors(void *a, uint64_t value) { rsm_set_bits(a, 832, 64, value); }
static inline uint64_t rsm_port_counters_extended_relay_errors(const void *a) { return (uint64_t)rsm_bits(a, 896, 64); }
static inline void rsm_port_counters_extended_set_relay_errors(void *a, uint64_t value) { rsm_set_bits(a, 896, 64, value); }
static inline uint64_t rsm_port_counters_extended_transmit_discards(const void *a) { return (uint64_t)rsm_bits(a, 960, 64); }
static inline void rsm_port_counters_extended_set_transmit_discards(void *a, uint64_t value) { rsm_set_bits(a, 960, 64, value); }
static inline uint64_t rsm_port_counters_extended_transmit_constraint_errors(const void *a) { return (uint64_t)rsm_bits(a, 1024, 64); }
static inline void rsm_port_counters_extended_set_transmit_constraint_errors(void *a, uint64_t value) { rsm_set_bits(a, 1024, 64, value); }
static inline uint64_t rsm_port_counters_extended_receive_constraint_errors(const void *a) { return (uint64_t)rsm_bits(a, 1088, 64); }
static inline void rsm_port_counters_extended_set_receive_constraint_errors(void *a, uint64_t value) { rsm_set_bits(a, 1088, 64, value); }
static inline uint64_t rsm_port_counters_extended_integrity_errors(const void *a) { return (uint64_t)rsm_bits(a, 1152, 64); }
static inline void rsm_port_counters_extended_set_integrity_errors(void *a, uint64_t value) { rsm_set_bits(a, 1152, 64, value); }
static inline uint64_t rsm_port_counters_extended_buffer_overruns(const void *a) { return (uint64_t)rsm_bits(a, 1216, 64); }
static inline void rsm_port_counters_extended_set_buffer_overruns(void *a, uint64_t value) { rsm_set_bits(a, 1216, 64, value); }
static inline uint64_t rsm_port_counters_extended_vl15_dropped(const void *a) { return (uint64_t)rsm_bits(a, 1280, 64); }
static inline void rsm_port_counters_extended_set_vl15_dropped(void *a, uint64_t value) { rsm_set_bits(a, 1280, 64, value); }
static inline uint64_t rsm_port_counters_extended_transmit_wait(const void *a) { return (uint64_t)rsm_bits(a, 1344, 64); }
static inline void rsm_port_counters_extended_set_transmit_wait(void *a, uint64_t value) { rsm_set_bits(a, 1344, 64, value); }
static inline uint64_t rsm_port_counters_extended_qp1_dropped(const void *a) { return (uint64_t)rsm_bits(a, 1408, 64); }
static inline void rsm_port_counters_extended_set_qp1_dropped(void *a, uint64_t value) { rsm_set_bits(a, 1408, 64, value); }

/* linear_forwarding_table */
#define RSM_LINEAR_FORWARDING_TABLE_SIZE 64
#define RSM_LINEAR_FORWARDING_TABLE_ENTRIES 64
static inline uint8_t rsm_linear_forwarding_table(const void *a, unsigned index) { return (uint8_t)rsm_bits(a, index % 64 * 8, 8); }
static inline void rsm_linear_forwarding_table_set(void *a, unsigned index, uint8_t value) { rsm_set_bits(a, index % 64 * 8, 8, value); }

/* multicast_forwarding_table */
#define RSM_MULTICAST_FORWARDING_TABLE_SIZE 64
#define RSM_MULTICAST_FORWARDING_TABLE_ENTRIES 32
static inline uint16_t rsm_multicast_forwarding_table(const void *a, unsigned index) { return (uint16_t)rsm_bits(a, index % 32 * 16, 16); }
static inline void rsm_multicast_forwarding_table_set(void *a, unsigned index, uint16_t value) { rsm_set_bits(a, index % 32 * 16, 16, value); }

/* pkey_table */
#define RSM_PKEY_TABLE_SIZE 64
#define RSM_PKEY_TABLE_ENTRIES 32
static inline uint16_t rsm_pkey_table(const void *a, unsigned index) { return (uint16_t)rsm_bits(a, index % 32 * 16, 16); }
static inline void rsm_pkey_table_set(void *a, unsigned index, uint16_t value) { rsm_set_bits(a, index % 32 * 16, 16, value); }

/* guid_info */
#define RSM_GUID_INFO_SIZE 64
#define RSM_GUID_INFO_ENTRIES 8
static inline uint64_t rsm_guid_info(const void *a, unsigned index) { return (uint64_t)rsm_bits(a, index % 8 * 64, 64); }
static inline void rsm_guid_info_set(void *a, unsigned index, uint64_t value) { rsm_set_bits(a, index % 8 * 64, 64, value); }

/* vl_arbitration_table */
#define RSM_VL_ARBITRATION_TABLE_SIZE 64
#define RSM_VL_ARBITRATION_TABLE_ENTRIES 32
static inline uint16_t rsm_vl_arbitration_table(const void *a, unsigned index) { return (uint16_t)rsm_bits(a, index % 32 * 16, 16); }
static inline void rsm_vl_arbitration_table_set(void *a, unsigned index, uint16_t value) { rsm_set_bits(a, index % 32 * 16, 16, value); }

/* sl_to_vl_table */
#define RSM_SL_TO_VL_TABLE_SIZE 8
#define RSM_SL_TO_VL_TABLE_ENTRIES 16
static inline uint8_t rsm_sl_to_vl_table(const void *a, unsigned index) { return (uint8_t)rsm_bits(a, index % 16 * 4, 4); }
static inline void rsm_sl_to_vl_table_set(void *a, unsigned index, uint8_t value) { rsm_set_bits(a, index % 16 * 4, 4, value); }

#endif /* RSM_FIELDS_H */
