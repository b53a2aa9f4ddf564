// An OPC UA server of another stack, with the odd nodes of real gateways.
// Arguments: a folder, a port, the security modes joined by commas, and perhaps a certificate and its key.

const { join } = require("node:path");
const { OPCUACertificateManager } = require("node-opcua-certificate-manager");
const { OPCUAServer } = require("node-opcua-server");
const { MessageSecurityMode, SecurityPolicy } = require("node-opcua-secure-channel");
const { StatusCodes } = require("node-opcua-status-code");
const { Variant } = require("node-opcua-variant");

const [folder, port, modes, certificateFile, privateKeyFile] = process.argv.slice(2);
const DELAY = 1000;

function addNodes(space) {
  const namespace = space.registerNamespace("urn:plantsense:demo");
  const add = (name, dataType, more) => namespace.addVariable({
    organizedBy: space.rootFolder.objects, nodeId: `s=${name}`, browseName: name, dataType, ...more,
  });
  const plain = (name, dataType, value, own = dataType, more = {}) => add(name, dataType, { value: { dataType: own, value }, ...more });
  // `store` gets each written number, and a function that makes the node show a number.
  const gateway = (name, value, store, more = {}) => add(name, "Double", {
    minimumSamplingInterval: 100,
    value: {
      get: () => new Variant({ dataType: "Double", value }),
      set: (written) => store(written.value, (shown) => (value = shown)) ?? StatusCodes.Good,
    },
    ...more,
  });
  for (const [name, value] of Object.entries({ pH: 7, base: 15.6, aim: 7, permit: 0, heartbeat: 0, status: 0 })) plain(name, "Double", value);
  gateway("slow", 15.6, (value, show) => (setTimeout(show, DELAY, value), StatusCodes.GoodCompletesAsynchronously));
  gateway("real", 0, (value, show) => void show(Math.fround(value)));
  gateway("deaf", 0, () => {});
  gateway("write-only", 0, () => {}, { accessLevel: "CurrentWrite", userAccessLevel: "CurrentWrite" });
  plain("integer", "Integer", 0, "Int16");
  plain("unsigned", "UInteger", 0, "UInt32");
  plain("int16", "Int16", 16);
  add("array", "Double", { valueRank: 1, value: { dataType: "Double", arrayType: 1, value: [0, 0] } });
}

async function main() {
  const store = (name) => new OPCUACertificateManager({ rootFolder: join(folder, name), automaticallyAcceptUnknownCertificate: false });
  const server = new OPCUAServer({
    host: "127.0.0.1", hostname: "127.0.0.1", port: Number(port), certificateFile, privateKeyFile,
    securityModes: modes.split(",").map((mode) => MessageSecurityMode[mode]),
    securityPolicies: [SecurityPolicy.Basic256Sha256, ...(modes.includes("None") ? [SecurityPolicy.None] : [])],
    serverCertificateManager: store("pki"), userCertificateManager: store("users"),
  });
  await server.initialize();
  addNodes(server.engine.addressSpace);
  await server.start();
  console.log("ready");
}

process.stdin.on("end", () => process.exit()).resume();
main();
