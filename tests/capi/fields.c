/* rsm_fields.h against libibmad's field tables, and against the component masks of OpenSM's headers. */
#include <infiniband/mad.h>
/* After it, since some of its macros are enumerators there. */
#include <iba/ib_types.h>
#include <rsm_fields.h>
#include <stdio.h>
#include <string.h>

static int failures;
static uint32_t ours[64], theirs[64];

static void expect(int holds, const char *what)
{
    if (!holds)
        failures++, printf("%s differs\n", what);
}

static void fill(int byte)
{
    memset(ours, byte, sizeof ours);
    memset(theirs, byte, sizeof theirs);
}

/* Each value in turn, on each background: the setters must agree bit for bit, and so the getters. */
#define NUMBER(view, field, other)                                                           \
    for (int trial = 0; trial < 4; trial++) {                                                \
        fill(0xff);                                                                          \
        uint64_t most = rsm_##view##_##field(ours), shown = 0;                               \
        uint64_t value = (trial % 2 ? UINT64_C(0x0123456789abcdef) : 0) ^ (trial / 2 ? 0 : most); \
        fill(trial / 2 ? 0xff : 0);                                                          \
        rsm_##view##_set_##field(ours, value & most);                                        \
        if (most > UINT32_MAX) {                                                             \
            mad_set_field64(theirs, 0, IB_##other##_F, value & most);                        \
            shown = mad_get_field64(ours, 0, IB_##other##_F);                                \
        } else {                                                                             \
            mad_set_field(theirs, 0, IB_##other##_F, (uint32_t)(value & most));              \
            shown = mad_get_field(ours, 0, IB_##other##_F);                                  \
        }                                                                                    \
        expect(memcmp(ours, theirs, sizeof ours) == 0 && shown == rsm_##view##_##field(theirs), \
               #view "_" #field);                                                            \
    }

#define BYTES(view, field, size, other)                                                      \
    {                                                                                        \
        uint8_t ones[256];                                                                   \
        memset(ones, 0xff, sizeof ones);                                                     \
        fill(0);                                                                             \
        memcpy(rsm_##view##_##field(ours), ones, size);                                      \
        mad_set_array(theirs, 0, IB_##other##_F, ones);                                      \
        expect(memcmp(ours, theirs, sizeof ours) == 0, #view "_" #field);                    \
    }

#define COMPONENT(name, other) expect(RSM_##name == cl_ntoh64(IB_##other), #name);

int main(void)
{
    NUMBER(mad, base_version, MAD_BASEVER)
    NUMBER(mad, class, MAD_MGMTCLASS)
    NUMBER(mad, class_version, MAD_CLASSVER)
    NUMBER(mad, status, MAD_STATUS)
    NUMBER(mad, transaction_id, MAD_TRID)
    NUMBER(mad, attribute, MAD_ATTRID)
    NUMBER(mad, modifier, MAD_ATTRMOD)

    NUMBER(smp, returning, DRSMP_DIRECTION)
    NUMBER(smp, status, DRSMP_STATUS)
    NUMBER(smp, hop_pointer, DRSMP_HOPPTR)
    NUMBER(smp, hop_count, DRSMP_HOPCNT)
    NUMBER(smp, m_key, MAD_MKEY)
    NUMBER(smp, dr_slid, DRSMP_DRSLID)
    NUMBER(smp, dr_dlid, DRSMP_DRDLID)

    NUMBER(sa, sm_key, SA_MKEY)
    NUMBER(sa, attribute_offset, SA_ATTROFFS)
    NUMBER(sa, component_mask, SA_COMPMASK)

    NUMBER(rmpp, version, SA_RMPP_VERS)
    NUMBER(rmpp, type, SA_RMPP_TYPE)
    NUMBER(rmpp, response_time, SA_RMPP_RESP)
    NUMBER(rmpp, status, SA_RMPP_STATUS)
    NUMBER(rmpp, segment, SA_RMPP_SEGNUM)
    NUMBER(rmpp, length_or_window, SA_RMPP_LEN)

    NUMBER(node_info, base_version, NODE_BASE_VERS)
    NUMBER(node_info, class_version, NODE_CLASS_VERS)
    NUMBER(node_info, node_type, NODE_TYPE)
    NUMBER(node_info, port_count, NODE_NPORTS)
    NUMBER(node_info, system_guid, NODE_SYSTEM_GUID)
    NUMBER(node_info, node_guid, NODE_GUID)
    NUMBER(node_info, port_guid, NODE_PORT_GUID)
    NUMBER(node_info, partition_cap, NODE_PARTITION_CAP)
    NUMBER(node_info, device_id, NODE_DEVID)
    NUMBER(node_info, revision, NODE_REVISION)
    NUMBER(node_info, local_port, NODE_LOCAL_PORT)
    NUMBER(node_info, vendor_id, NODE_VENDORID)

    NUMBER(switch_info, linear_fdb_cap, SW_LINEAR_FDB_CAP)
    NUMBER(switch_info, random_fdb_cap, SW_RANDOM_FDB_CAP)
    NUMBER(switch_info, multicast_fdb_cap, SW_MCAST_FDB_CAP)
    NUMBER(switch_info, linear_fdb_top, SW_LINEAR_FDB_TOP)
    NUMBER(switch_info, default_port, SW_DEF_PORT)
    NUMBER(switch_info, default_multicast_primary_port, SW_DEF_MCAST_PRIM)
    NUMBER(switch_info, default_multicast_not_primary_port, SW_DEF_MCAST_NOT_PRIM)
    NUMBER(switch_info, life_time, SW_LIFE_TIME)
    NUMBER(switch_info, port_state_change, SW_STATE_CHANGE)
    NUMBER(switch_info, optimized_sl_to_vl, SW_OPT_SLTOVL_MAPPING)
    NUMBER(switch_info, lids_per_port, SW_LIDS_PER_PORT)
    NUMBER(switch_info, partition_enforcement_cap, SW_PARTITION_ENFORCE_CAP)
    NUMBER(switch_info, inbound_enforcement_cap, SW_PARTITION_ENF_INB)
    NUMBER(switch_info, outbound_enforcement_cap, SW_PARTITION_ENF_OUTB)
    NUMBER(switch_info, filter_raw_inbound_cap, SW_FILTER_RAW_INB)
    NUMBER(switch_info, filter_raw_outbound_cap, SW_FILTER_RAW_OUTB)
    NUMBER(switch_info, enhanced_port0, SW_ENHANCED_PORT0)
    NUMBER(switch_info, multicast_fdb_top, SW_MCAST_FDB_TOP)

    NUMBER(port_info, m_key, PORT_MKEY)
    NUMBER(port_info, gid_prefix, PORT_GID_PREFIX)
    NUMBER(port_info, lid, PORT_LID)
    NUMBER(port_info, master_sm_lid, PORT_SMLID)
    NUMBER(port_info, capabilities, PORT_CAPMASK)
    NUMBER(port_info, diag_code, PORT_DIAG)
    NUMBER(port_info, m_key_lease_period, PORT_MKEY_LEASE)
    NUMBER(port_info, local_port, PORT_LOCAL_PORT)
    NUMBER(port_info, width_enabled, PORT_LINK_WIDTH_ENABLED)
    NUMBER(port_info, width_supported, PORT_LINK_WIDTH_SUPPORTED)
    NUMBER(port_info, width_active, PORT_LINK_WIDTH_ACTIVE)
    NUMBER(port_info, speed_supported, PORT_LINK_SPEED_SUPPORTED)
    NUMBER(port_info, state, PORT_STATE)
    NUMBER(port_info, physical_state, PORT_PHYS_STATE)
    NUMBER(port_info, link_down_default_state, PORT_LINK_DOWN_DEF)
    NUMBER(port_info, m_key_protection, PORT_MKEY_PROT_BITS)
    NUMBER(port_info, lmc, PORT_LMC)
    NUMBER(port_info, speed_active, PORT_LINK_SPEED_ACTIVE)
    NUMBER(port_info, speed_enabled, PORT_LINK_SPEED_ENABLED)
    NUMBER(port_info, neighbor_mtu, PORT_NEIGHBOR_MTU)
    NUMBER(port_info, master_sm_sl, PORT_SMSL)
    NUMBER(port_info, vl_cap, PORT_VL_CAP)
    NUMBER(port_info, init_type, PORT_INIT_TYPE)
    NUMBER(port_info, vl_high_limit, PORT_VL_HIGH_LIMIT)
    NUMBER(port_info, vl_arbitration_high_cap, PORT_VL_ARBITRATION_HIGH_CAP)
    NUMBER(port_info, vl_arbitration_low_cap, PORT_VL_ARBITRATION_LOW_CAP)
    NUMBER(port_info, init_type_reply, PORT_INIT_TYPE_REPLY)
    NUMBER(port_info, mtu_cap, PORT_MTU_CAP)
    NUMBER(port_info, vl_stall_count, PORT_VL_STALL_COUNT)
    NUMBER(port_info, hoq_life, PORT_HOQ_LIFE)
    NUMBER(port_info, operational_vls, PORT_OPER_VLS)
    NUMBER(port_info, enforce_inbound, PORT_PART_EN_INB)
    NUMBER(port_info, enforce_outbound, PORT_PART_EN_OUTB)
    NUMBER(port_info, filter_raw_inbound, PORT_FILTER_RAW_INB)
    NUMBER(port_info, filter_raw_outbound, PORT_FILTER_RAW_OUTB)
    NUMBER(port_info, m_key_violations, PORT_MKEY_VIOL)
    NUMBER(port_info, p_key_violations, PORT_PKEY_VIOL)
    NUMBER(port_info, q_key_violations, PORT_QKEY_VIOL)
    NUMBER(port_info, guid_cap, PORT_GUID_CAP)
    NUMBER(port_info, client_reregister, PORT_CLIENT_REREG)
    NUMBER(port_info, multicast_pkey_trap_suppression, PORT_MCAST_PKEY_SUPR_ENAB)
    NUMBER(port_info, subnet_timeout, PORT_SUBN_TIMEOUT)
    NUMBER(port_info, response_time, PORT_RESP_TIME_VAL)
    NUMBER(port_info, local_phy_errors, PORT_LOCAL_PHYS_ERR)
    NUMBER(port_info, overrun_errors, PORT_OVERRUN_ERR)
    NUMBER(port_info, max_credit_hint, PORT_MAX_CREDIT_HINT)
    NUMBER(port_info, round_trip_latency, PORT_LINK_ROUND_TRIP)
    NUMBER(port_info, capabilities2, PORT_CAPMASK2)
    NUMBER(port_info, speed_ext_active, PORT_LINK_SPEED_EXT_ACTIVE)
    NUMBER(port_info, speed_ext_supported, PORT_LINK_SPEED_EXT_SUPPORTED)
    NUMBER(port_info, speed_ext_enabled, PORT_LINK_SPEED_EXT_ENABLED)

    NUMBER(sm_info, guid, SMINFO_GUID)
    NUMBER(sm_info, sm_key, SMINFO_KEY)
    NUMBER(sm_info, activity_count, SMINFO_ACT)
    NUMBER(sm_info, priority, SMINFO_PRIO)
    NUMBER(sm_info, state, SMINFO_STATE)

    NUMBER(notice, is_generic, NOTICE_IS_GENERIC)
    NUMBER(notice, kind, NOTICE_TYPE)
    NUMBER(notice, producer, NOTICE_PRODUCER)
    NUMBER(notice, trap, NOTICE_TRAP_NUMBER)
    NUMBER(notice, issuer_lid, NOTICE_ISSUER_LID)
    NUMBER(notice, toggle, NOTICE_TOGGLE)
    NUMBER(notice, count, NOTICE_COUNT)

    NUMBER(class_port_info, base_version, CPI_BASEVER)
    NUMBER(class_port_info, class_version, CPI_CLASSVER)
    NUMBER(class_port_info, capability_mask, CPI_CAPMASK)
    NUMBER(class_port_info, capability_mask2, CPI_CAPMASK2)
    NUMBER(class_port_info, response_time, CPI_RESP_TIME_VALUE)
    NUMBER(class_port_info, redirect_traffic_class, CPI_REDIRECT_TC)
    NUMBER(class_port_info, redirect_sl, CPI_REDIRECT_SL)
    NUMBER(class_port_info, redirect_flow_label, CPI_REDIRECT_FL)
    NUMBER(class_port_info, redirect_lid, CPI_REDIRECT_LID)
    NUMBER(class_port_info, redirect_pkey, CPI_REDIRECT_PKEY)
    NUMBER(class_port_info, redirect_qp, CPI_REDIRECT_QP)
    NUMBER(class_port_info, redirect_q_key, CPI_REDIRECT_QKEY)
    NUMBER(class_port_info, trap_traffic_class, CPI_TRAP_TC)
    NUMBER(class_port_info, trap_sl, CPI_TRAP_SL)
    NUMBER(class_port_info, trap_flow_label, CPI_TRAP_FL)
    NUMBER(class_port_info, trap_lid, CPI_TRAP_LID)
    NUMBER(class_port_info, trap_pkey, CPI_TRAP_PKEY)
    NUMBER(class_port_info, trap_hop_limit, CPI_TRAP_HL)
    NUMBER(class_port_info, trap_qp, CPI_TRAP_QP)
    NUMBER(class_port_info, trap_q_key, CPI_TRAP_QKEY)

    NUMBER(path_record, destination_lid, SA_PR_DLID)
    NUMBER(path_record, source_lid, SA_PR_SLID)
    NUMBER(path_record, path_count, SA_PR_NPATH)
    NUMBER(path_record, sl, SA_PR_SL)

    NUMBER(mc_member_record, q_key, SA_MCM_QKEY)
    NUMBER(mc_member_record, mlid, SA_MCM_MLID)
    NUMBER(mc_member_record, sl, SA_MCM_SL)
    NUMBER(mc_member_record, mtu, SA_MCM_MTU)
    NUMBER(mc_member_record, rate, SA_MCM_RATE)
    NUMBER(mc_member_record, traffic_class, SA_MCM_TCLASS)
    NUMBER(mc_member_record, pkey, SA_MCM_PKEY)
    NUMBER(mc_member_record, flow_label, SA_MCM_FLOW_LABEL)
    NUMBER(mc_member_record, join_state, SA_MCM_JOIN_STATE)
    NUMBER(mc_member_record, proxy_join, SA_MCM_PROXY_JOIN)

    NUMBER(multi_path_record, path_count, SA_MP_NPATH)
    NUMBER(multi_path_record, source_count, SA_MP_NSRC)
    NUMBER(multi_path_record, destination_count, SA_MP_NDEST)

    NUMBER(service_record, service_id, SA_SR_ID)
    NUMBER(service_record, pkey, SA_SR_PKEY)
    NUMBER(service_record, lease, SA_SR_LEASE)

    NUMBER(guid_info_record, lid, SA_GIR_LID)
    NUMBER(guid_info_record, block, SA_GIR_BLOCKNUM)

    NUMBER(port_counters, symbol_errors, PC_ERR_SYM)
    NUMBER(port_counters, link_recoveries, PC_LINK_RECOVERS)
    NUMBER(port_counters, link_downs, PC_LINK_DOWNED)
    NUMBER(port_counters, receive_errors, PC_ERR_RCV)
    NUMBER(port_counters, remote_physical_errors, PC_ERR_PHYSRCV)
    NUMBER(port_counters, relay_errors, PC_ERR_SWITCH_REL)
    NUMBER(port_counters, transmit_discards, PC_XMT_DISCARDS)
    NUMBER(port_counters, transmit_constraint_errors, PC_ERR_XMTCONSTR)
    NUMBER(port_counters, receive_constraint_errors, PC_ERR_RCVCONSTR)
    NUMBER(port_counters, integrity_errors, PC_ERR_LOCALINTEG)
    NUMBER(port_counters, buffer_overruns, PC_ERR_EXCESS_OVR)
    NUMBER(port_counters, vl15_dropped, PC_VL15_DROPPED)
    NUMBER(port_counters, transmit_data, PC_XMT_BYTES)
    NUMBER(port_counters, receive_data, PC_RCV_BYTES)
    NUMBER(port_counters, transmit_packets, PC_XMT_PKTS)
    NUMBER(port_counters, receive_packets, PC_RCV_PKTS)
    NUMBER(port_counters, transmit_wait, PC_XMT_WAIT)

    NUMBER(port_counters_extended, transmit_data, PC_EXT_XMT_BYTES)
    NUMBER(port_counters_extended, receive_data, PC_EXT_RCV_BYTES)
    NUMBER(port_counters_extended, transmit_packets, PC_EXT_XMT_PKTS)
    NUMBER(port_counters_extended, receive_packets, PC_EXT_RCV_PKTS)
    NUMBER(port_counters_extended, symbol_errors, PC_EXT_ERR_SYM)
    NUMBER(port_counters_extended, transmit_wait, PC_EXT_XMT_WAIT)

    BYTES(smp, initial_path, RSM_SMP_INITIAL_PATH_SIZE, DRSMP_PATH)
    BYTES(smp, return_path, RSM_SMP_RETURN_PATH_SIZE, DRSMP_RPATH)
    BYTES(path_record, destination_gid, RSM_PATH_RECORD_DESTINATION_GID_SIZE, SA_PR_DGID)
    BYTES(path_record, source_gid, RSM_PATH_RECORD_SOURCE_GID_SIZE, SA_PR_SGID)
    BYTES(mc_member_record, mgid, RSM_MC_MEMBER_RECORD_MGID_SIZE, SA_MCM_MGID)
    BYTES(mc_member_record, port_gid, RSM_MC_MEMBER_RECORD_PORT_GID_SIZE, SA_MCM_PORTGID)
    BYTES(service_record, gid, RSM_SERVICE_RECORD_GID_SIZE, SA_SR_GID)
    BYTES(service_record, key, RSM_SERVICE_RECORD_KEY_SIZE, SA_SR_KEY)
    BYTES(service_record, name, RSM_SERVICE_RECORD_NAME_SIZE, SA_SR_NAME)
    BYTES(class_port_info, redirect_gid, RSM_CLASS_PORT_INFO_REDIRECT_GID_SIZE, CPI_REDIRECT_GID)
    BYTES(class_port_info, trap_gid, RSM_CLASS_PORT_INFO_TRAP_GID_SIZE, CPI_TRAP_GID)

    COMPONENT(PATH_RECORD_BY_DESTINATION_GID, PR_COMPMASK_DGID)
    COMPONENT(PATH_RECORD_BY_SOURCE_GID, PR_COMPMASK_SGID)
    COMPONENT(PATH_RECORD_BY_DESTINATION_LID, PR_COMPMASK_DLID)
    COMPONENT(PATH_RECORD_BY_SOURCE_LID, PR_COMPMASK_SLID)
    COMPONENT(PATH_RECORD_BY_REVERSIBLE, PR_COMPMASK_REVERSIBLE)
    COMPONENT(PATH_RECORD_BY_PATH_COUNT, PR_COMPMASK_NUMBPATH)
    COMPONENT(PATH_RECORD_BY_PKEY, PR_COMPMASK_PKEY)
    COMPONENT(PATH_RECORD_BY_QOS_CLASS, PR_COMPMASK_QOS_CLASS)
    COMPONENT(PATH_RECORD_BY_SL, PR_COMPMASK_SL)
    COMPONENT(PATH_RECORD_BY_MTU, PR_COMPMASK_MTU)
    COMPONENT(PATH_RECORD_BY_RATE, PR_COMPMASK_RATE)
    COMPONENT(PATH_RECORD_BY_LIFETIME, PR_COMPMASK_PKTLIFETIME)
    COMPONENT(MC_MEMBER_RECORD_BY_MGID, MCR_COMPMASK_MGID)
    COMPONENT(MC_MEMBER_RECORD_BY_PORT_GID, MCR_COMPMASK_PORT_GID)
    COMPONENT(MC_MEMBER_RECORD_BY_Q_KEY, MCR_COMPMASK_QKEY)
    COMPONENT(MC_MEMBER_RECORD_BY_MLID, MCR_COMPMASK_MLID)
    COMPONENT(MC_MEMBER_RECORD_BY_PKEY, MCR_COMPMASK_PKEY)
    COMPONENT(MC_MEMBER_RECORD_BY_SCOPE, MCR_COMPMASK_SCOPE)
    COMPONENT(MC_MEMBER_RECORD_BY_JOIN_STATE, MCR_COMPMASK_JOIN_STATE)
    COMPONENT(MC_MEMBER_RECORD_BY_PROXY_JOIN, MCR_COMPMASK_PROXY)
    COMPONENT(NODE_RECORD_BY_LID, NR_COMPMASK_LID)
    COMPONENT(NODE_RECORD_BY_INFO_NODE_TYPE, NR_COMPMASK_NODETYPE)
    COMPONENT(NODE_RECORD_BY_INFO_NODE_GUID, NR_COMPMASK_NODEGUID)
    COMPONENT(NODE_RECORD_BY_INFO_PORT_GUID, NR_COMPMASK_PORTGUID)
    COMPONENT(NODE_RECORD_BY_DESCRIPTION, NR_COMPMASK_NODEDESC)
    COMPONENT(PORT_INFO_RECORD_BY_LID, PIR_COMPMASK_LID)
    COMPONENT(PORT_INFO_RECORD_BY_PORT, PIR_COMPMASK_PORTNUM)
    COMPONENT(PORT_INFO_RECORD_BY_INFO_CAPABILITIES, PIR_COMPMASK_CAPMASK)
    COMPONENT(PORT_INFO_RECORD_BY_INFO_STATE, PIR_COMPMASK_PORTSTATE)
    COMPONENT(PORT_INFO_RECORD_BY_INFO_LMC, PIR_COMPMASK_LMC)
    COMPONENT(PORT_INFO_RECORD_BY_INFO_CAPABILITIES2, PIR_COMPMASK_CAPMASK2)
    COMPONENT(LINK_RECORD_BY_FROM_LID, LR_COMPMASK_FROM_LID)
    COMPONENT(LINK_RECORD_BY_FROM_PORT, LR_COMPMASK_FROM_PORT)
    COMPONENT(LINK_RECORD_BY_TO_PORT, LR_COMPMASK_TO_PORT)
    COMPONENT(LINK_RECORD_BY_TO_LID, LR_COMPMASK_TO_LID)
    COMPONENT(SERVICE_RECORD_BY_SERVICE_ID, SR_COMPMASK_SID)
    COMPONENT(SERVICE_RECORD_BY_GID, SR_COMPMASK_SGID)
    COMPONENT(SERVICE_RECORD_BY_PKEY, SR_COMPMASK_SPKEY)
    COMPONENT(SERVICE_RECORD_BY_LEASE, SR_COMPMASK_SLEASE)
    COMPONENT(SERVICE_RECORD_BY_KEY, SR_COMPMASK_SKEY)
    COMPONENT(SERVICE_RECORD_BY_NAME, SR_COMPMASK_SNAME)
    COMPONENT(SM_INFO_RECORD_BY_LID, SMIR_COMPMASK_LID)
    COMPONENT(SM_INFO_RECORD_BY_INFO_GUID, SMIR_COMPMASK_GUID)
    COMPONENT(SM_INFO_RECORD_BY_INFO_STATE, SMIR_COMPMASK_SMSTATE)
    return failures > 0 || puts("passed") < 0;
}
