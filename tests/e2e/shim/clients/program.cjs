// The program that the Node.js client deploys, inline or from a folder.
const pulumi = require("@pulumi/pulumi");

module.exports = async () => {
    const config = new pulumi.Config();
    const page = new pulumi.CustomResource("kubernetes:core/v1:ConfigMap", "page", {
        apiVersion: "v1",
        kind: "ConfigMap",
        metadata: { name: "page" },
        data: { title: config.require("title"), token: config.requireSecret("token") },
    });
    pulumi.log.warn("a warning");
    return { id: page.id, token: config.requireSecret("token") };
};
